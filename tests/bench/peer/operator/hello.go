package main

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

type Hello struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              HelloSpec   `json:"spec"`
	Status            HelloStatus `json:"status,omitzero"`
}

type HelloSpec struct {
	Size     int32  `json:"size"`
	Image    string `json:"image,omitempty"`
	NodePort int32  `json:"nodePort,omitempty"`
}

type HelloStatus struct {
	ObservedGeneration int64              `json:"observedGeneration"`
	Replicas           int32              `json:"replicas"`
	ReadyReplicas      int32              `json:"readyReplicas"`
	Selector           string             `json:"selector"`
	Conditions         []metav1.Condition `json:"conditions"`
}

type HelloList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Hello `json:"items"`
}

func (hello *Hello) DeepCopyObject() runtime.Object {
	copied := *hello
	hello.ObjectMeta.DeepCopyInto(&copied.ObjectMeta)
	copied.Status.Conditions = slices.Clone(hello.Status.Conditions)
	return &copied
}

func (list *HelloList) DeepCopyObject() runtime.Object {
	copied := &HelloList{TypeMeta: list.TypeMeta, ListMeta: *list.ListMeta.DeepCopy(), Items: make([]Hello, len(list.Items))}
	for index := range list.Items {
		copied.Items[index] = *list.Items[index].DeepCopyObject().(*Hello)
	}
	return copied
}
