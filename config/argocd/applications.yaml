# Two Applications, so that the operator outlives the Stacks that it has to delete.
# Set repoURL, the paths and the image.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: hotplate
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/hotplate.git
    targetRevision: main
    path: charts/hotplate
    helm:
      valuesObject:
        image:
          repository: registry.example.com/hotplate
  destination:
    server: https://kubernetes.default.svc
    namespace: hotplate
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: web
  namespace: argocd
  # With this, deleting the Application deletes its Stacks and all that they made in the cloud.
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/stacks.git
    targetRevision: main
    path: web
  destination:
    server: https://kubernetes.default.svc
    namespace: web
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    # Server-side apply lifts the limit of 256 KiB on a Stack with its files.
    syncOptions: [CreateNamespace=true, ServerSideApply=true]
