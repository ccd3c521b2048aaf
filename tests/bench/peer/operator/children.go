package main

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	appsapply "k8s.io/client-go/applyconfigurations/apps/v1"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"
)

const (
	managedBy     = "app.kubernetes.io/managed-by"
	application   = "echoservice"
	defaultImage  = "registry.k8s.io/e2e-test-images/agnhost:2.53"
	servicePort   = 8375
	containerPort = 8395
)

var defaultArguments = []string{"netexec", "--http-port=8395"}

// children is what one Hello should have. Live objects are compared with it field by field,
// so a manifest is built only when it is to be sent.
type children struct {
	hello     *Hello
	api       schema.GroupVersion
	podLabels map[string]string
	image     string
	arguments []string
}

func childrenOf(hello *Hello, api schema.GroupVersion) children {
	wanted := children{
		hello:     hello,
		api:       api,
		podLabels: map[string]string{"app.kubernetes.io/name": application, "app.kubernetes.io/instance": hello.Name},
		image:     cmp.Or(hello.Spec.Image, defaultImage),
	}
	if hello.Spec.Image == "" {
		wanted.arguments = defaultArguments
	}
	return wanted
}

func (c children) owner() *metaapply.OwnerReferenceApplyConfiguration {
	return metaapply.OwnerReference().WithAPIVersion(c.api.String()).WithKind("Hello").
		WithName(c.hello.Name).WithUID(c.hello.UID).WithController(true).WithBlockOwnerDeletion(true)
}

func (c children) service() *coreapply.ServiceApplyConfiguration {
	port := coreapply.ServicePort().WithProtocol(corev1.ProtocolTCP).
		WithPort(servicePort).WithTargetPort(intstr.FromInt32(containerPort))
	if c.hello.Spec.NodePort != 0 {
		port.WithNodePort(c.hello.Spec.NodePort)
	}
	return coreapply.Service(c.hello.Name, c.hello.Namespace).
		WithLabels(map[string]string{managedBy: c.api.Group}).WithOwnerReferences(c.owner()).
		WithSpec(coreapply.ServiceSpec().WithType(corev1.ServiceTypeNodePort).WithSelector(c.podLabels).WithPorts(port))
}

func (c children) deployment() *appsapply.DeploymentApplyConfiguration {
	container := coreapply.Container().WithName(application).WithImage(c.image).WithArgs(c.arguments...)
	template := coreapply.PodTemplateSpec().WithLabels(c.podLabels).WithSpec(coreapply.PodSpec().WithContainers(container))
	return appsapply.Deployment(c.hello.Name, c.hello.Namespace).
		WithLabels(map[string]string{managedBy: c.api.Group}).WithOwnerReferences(c.owner()).
		WithSpec(appsapply.DeploymentSpec().WithReplicas(c.hello.Spec.Size).
			WithSelector(metaapply.LabelSelector().WithMatchLabels(c.podLabels)).WithTemplate(template))
}

func (c children) hasService(live *corev1.Service) bool {
	isOurs := func(port corev1.ServicePort) bool {
		return port.Protocol == corev1.ProtocolTCP && port.Port == servicePort && port.TargetPort.IntVal == containerPort &&
			(c.hello.Spec.NodePort == 0 || port.NodePort == c.hello.Spec.NodePort)
	}
	return metav1.IsControlledBy(live, c.hello) && live.Spec.Type == corev1.ServiceTypeNodePort &&
		maps.Equal(live.Spec.Selector, c.podLabels) && slices.ContainsFunc(live.Spec.Ports, isOurs)
}

// The server keeps the selector from changing, and the Pods' labels from leaving it.
func (c children) hasDeployment(live *appsv1.Deployment) bool {
	isOurs := func(container corev1.Container) bool {
		return container.Name == application && container.Image == c.image && slices.Equal(container.Args, c.arguments)
	}
	return metav1.IsControlledBy(live, c.hello) && *live.Spec.Replicas == c.hello.Spec.Size &&
		slices.ContainsFunc(live.Spec.Template.Spec.Containers, isOurs)
}
