package main

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// status gives what the Hello's status should be, and whether that is news.
func (c children) status(deployment *appsv1.Deployment) (HelloStatus, bool) {
	old := c.hello.Status
	status := HelloStatus{
		ObservedGeneration: c.hello.Generation,
		Replicas:           deployment.Status.Replicas,
		ReadyReplicas:      deployment.Status.ReadyReplicas,
		Selector:           labels.Set(c.podLabels).String(),
		Conditions:         slices.Clone(old.Conditions),
	}
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Healthy", ObservedGeneration: c.hello.Generation}
	if reason, cause := trouble(deployment); reason != "" {
		ready.Status, ready.Reason = metav1.ConditionFalse, reason
		ready.Message = fmt.Sprintf("Deployment %s/%s: %s", deployment.Namespace, deployment.Name, cause)
	}
	changed := meta.SetStatusCondition(&status.Conditions, ready)
	return status, changed || status.ObservedGeneration != old.ObservedGeneration || status.Selector != old.Selector ||
		status.Replicas != old.Replicas || status.ReadyReplicas != old.ReadyReplicas
}

// trouble says why a Deployment is not ready, in wasmop's words, or nothing if it is.
func trouble(deployment *appsv1.Deployment) (reason, cause string) {
	wanted, status := *deployment.Spec.Replicas, &deployment.Status
	stale := deployment.Generation > status.ObservedGeneration
	stuck := slices.IndexFunc(status.Conditions, func(condition appsv1.DeploymentCondition) bool {
		return condition.Reason == "ProgressDeadlineExceeded"
	})
	switch {
	case deployment.Spec.Paused:
		return "Suspended", "it is paused"
	case stuck >= 0 && !stale:
		return "Degraded", status.Conditions[stuck].Message
	case status.AvailableReplicas < wanted:
		return "Progressing", fmt.Sprintf("%d of %d replicas are available", status.AvailableReplicas, wanted)
	case stale || status.UpdatedReplicas < wanted || status.Replicas > status.UpdatedReplicas || status.AvailableReplicas < status.UpdatedReplicas:
		return "Progressing", "a rollout is under way"
	}
	return "", ""
}
