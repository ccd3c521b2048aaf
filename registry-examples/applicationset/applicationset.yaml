# One Application for each overlay in the repository.
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: overlays
  namespace: argocd
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
    - git:
        repoURL: https://git.example.com/deploy.git
        revision: HEAD
        directories:
          - path: shop/overlays/*
  template:
    metadata:
      name: "shop-{{.path.basenameNormalized}}"
    spec:
      project: default
      source:
        repoURL: https://git.example.com/deploy.git
        targetRevision: HEAD
        path: "{{.path.path}}"
      destination:
        name: in-cluster
        namespace: "shop-{{.path.basenameNormalized}}"
      syncPolicy:
        automated: {prune: true, selfHeal: true}
        syncOptions: [CreateNamespace=true]
