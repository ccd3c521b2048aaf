package main

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type reconciler struct {
	client client.Client
	api    schema.GroupVersion
}

// Reconcile reads the cache's own objects, so every answer is decoded into a new one.
func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	hello, service, deployment := &Hello{}, &corev1.Service{}, &appsv1.Deployment{}
	if err := r.client.Get(ctx, request.NamespacedName, hello); err != nil || hello.DeletionTimestamp != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	for _, child := range []client.Object{service, deployment} {
		if err := r.client.Get(ctx, request.NamespacedName, child); client.IgnoreNotFound(err) != nil {
			return ctrl.Result{}, err
		}
	}

	wanted, name := childrenOf(hello, r.api), metav1.ObjectMeta{Namespace: hello.Namespace, Name: hello.Name}
	var serviceError, deploymentError error
	var applying sync.WaitGroup
	if !wanted.hasService(service) {
		applying.Go(func() { serviceError = r.apply(ctx, &corev1.Service{ObjectMeta: name}, wanted.service()) })
	}
	if !wanted.hasDeployment(deployment) {
		deployment = &appsv1.Deployment{ObjectMeta: name}
		deploymentError = r.apply(ctx, deployment, wanted.deployment())
	}
	applying.Wait()
	if err := errors.Join(serviceError, deploymentError); err != nil {
		return ctrl.Result{}, err
	}

	status, changed := wanted.status(deployment)
	if !changed {
		return ctrl.Result{}, nil
	}
	patch, err := json.Marshal(map[string]any{"status": status})
	if err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, r.client.Status().Patch(ctx, &Hello{ObjectMeta: name}, client.RawPatch(types.MergePatchType, patch))
}

// apply is a server-side apply whose answer comes as protobuf. That of client.Apply is JSON.
func (r *reconciler) apply(ctx context.Context, answer client.Object, manifest any) error {
	body, err := json.Marshal(manifest)
	if err != nil {
		return err
	}
	return r.client.Patch(ctx, answer, client.RawPatch(types.ApplyPatchType, body), client.ForceOwnership)
}
