//! What the commands that talk to Kubernetes or a cloud share.

use kube::Client;

use super::Failure;

/// Templates are evaluated recursively, up to their documented depth.
const THREAD_STACK: usize = 16 << 20;

pub fn block_on<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    // The pool only evaluates templates and resolves names, so more threads would only take more memory.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .thread_stack_size(THREAD_STACK)
        .max_blocking_threads(16)
        .enable_all()
        .build()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}

/// By KUBECONFIG or `~/.kube/config`, or else as the Pod that this runs in.
pub async fn connect() -> Result<Client, Failure> {
    let unusable =
        |error| Failure::Message(format!("no Kubernetes cluster is configured; set KUBECONFIG ({error})"));
    Client::try_default().await.map_err(unusable)
}
