apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop
  namespace: argocd
  # Deleting the Application deletes its objects. Without this they stay.
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  project: default
  source:
    repoURL: https://git.example.com/deploy.git
    targetRevision: HEAD
    path: shop/overlays/dev
  destination:
    server: https://kubernetes.default.svc
    namespace: dev-shop
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
