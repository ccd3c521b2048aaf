// Operator is plugins/hello written by hand with controller-runtime, and tuned, for comparison.
package main

import (
	"flag"
	"fmt"
	"os"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

func main() {
	group := flag.String("group", "mygroup.example.com", "the API group of Hello")
	concurrency := flag.Int("concurrency", 16, "how many Hellos are reconciled at once")
	metricsAddress := flag.String("metrics-addr", "0", "where to serve /metrics; 0 for nowhere")
	flag.Parse()
	ctrl.SetLogger(zap.New())
	if err := run(schema.GroupVersion{Group: *group, Version: "v1"}, *concurrency, *metricsAddress); err != nil {
		fmt.Fprintln(os.Stderr, "operator:", err)
		os.Exit(1)
	}
}

func run(api schema.GroupVersion, concurrency int, metricsAddress string) error {
	manager, err := newManager(api, metricsAddress)
	if err != nil {
		return err
	}
	// A new child is our own write, and at the start every Hello is queued anyway.
	changes := builder.WithPredicates(predicate.Funcs{CreateFunc: func(event.CreateEvent) bool { return false }})
	err = ctrl.NewControllerManagedBy(manager).
		For(&Hello{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&appsv1.Deployment{}, changes).
		Owns(&corev1.Service{}, changes).
		WithOptions(controller.Options{MaxConcurrentReconciles: concurrency}).
		Complete(&reconciler{client: client.WithFieldOwner(manager.GetClient(), "hello-operator"), api: api})
	if err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}

func newManager(api schema.GroupVersion, metricsAddress string) (ctrl.Manager, error) {
	config, err := ctrl.GetConfig()
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	config.DisableCompression = true

	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(api, &Hello{}, &HelloList{})
	metav1.AddToGroupVersion(scheme, api)
	builtIn := runtime.NewSchemeBuilder(appsv1.AddToScheme, corev1.AddToScheme)
	if err := builtIn.AddToScheme(scheme); err != nil {
		return nil, err
	}

	ours := cache.ByObject{Label: labels.SelectorFromSet(labels.Set{managedBy: api.Group})}
	return ctrl.NewManager(config, ctrl.Options{
		Scheme:  scheme,
		Metrics: metrics.Options{BindAddress: metricsAddress},
		Cache: cache.Options{
			ByObject:                     map[client.Object]cache.ByObject{&appsv1.Deployment{}: ours, &corev1.Service{}: ours},
			DefaultTransform:             cache.TransformStripManagedFields(),
			DefaultUnsafeDisableDeepCopy: new(true),
		},
		// Otherwise a pass that follows a write would see the old object, and write again.
		Client: client.Options{Cache: &client.CacheOptions{EnableReadYourWritesConsistency: new(true)}},
	})
}
