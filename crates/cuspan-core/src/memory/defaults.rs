//! What memory a new stream allocates from, and so the ways to get a stream.

use std::sync::{Arc, LazyLock};

use once_cell::sync::OnceCell;

use super::MemoryPool;
use crate::driver::{self, Doing};
use crate::error::Result;
use crate::runtime::{
    Context, Device, MemoryResource, Partition, PlainResource, Queue, Stream, StreamOptions,
};
use crate::variable;

#[derive(Default)]
struct DefaultPool(OnceCell<Arc<MemoryPool>>);

impl MemoryPool {
    pub(crate) fn is_default(&self) -> bool {
        self.device()
            .attachment(DefaultPool::default)
            .0
            .get()
            .is_some_and(|pool| pool.id() == self.id())
    }
}

impl Context {
    /// Makes a non-blocking stream that allocates from this thread's memory resource.
    pub fn create_stream(&self) -> Result<Stream> {
        self.create_stream_with(StreamOptions::default())
    }

    /// Makes a stream with a priority, or a blocking one.
    pub fn create_stream_with(&self, options: StreamOptions) -> Result<Stream> {
        Stream::create(self, options, self.device().memory_resource()?)
    }
}

impl Partition {
    /// Makes a non-blocking stream that allocates from this thread's memory resource.
    #[doc(alias("cuGreenCtxStreamCreate", "cudaExecutionCtxStreamCreate"))]
    pub fn create_stream(&self) -> Result<Stream> {
        self.create_stream_with(StreamOptions::default())
    }

    /// Makes a stream with a priority.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if it should be blocking.
    pub fn create_stream_with(&self, options: StreamOptions) -> Result<Stream> {
        let resource = self.device().memory_resource()?;
        Ok(Stream::new(
            Queue::create_in(self, options)?,
            self.context().clone(),
            resource,
        ))
    }
}

impl Device {
    /// Makes a non-blocking stream.
    #[doc(alias("cuStreamCreate", "cudaStreamCreate", "new_stream"))]
    pub fn create_stream(self) -> Result<Stream> {
        self.create_stream_with(StreamOptions::default())
    }

    /// Makes a stream with a priority, or a blocking one.
    #[doc(alias(
        "cuStreamCreateWithPriority",
        "cudaStreamCreateWithFlags",
        "cudaStreamCreateWithPriority"
    ))]
    pub fn create_stream_with(self, options: StreamOptions) -> Result<Stream> {
        self.context()?.create_stream_with(options)
    }

    /// The [legacy](Self::legacy_stream) default stream or, with `CUSPAN_PER_THREAD_DEFAULT_STREAM=1`, the
    /// [per-thread](Self::per_thread_stream) one.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`](crate::ErrorKind::InvalidInput) if the environment variable has a value that is not
    /// understood.
    pub fn default_stream(self) -> Result<Stream> {
        static PER_THREAD: LazyLock<Result<bool>> =
            LazyLock::new(|| variable::flag("CUSPAN_PER_THREAD_DEFAULT_STREAM", false));
        if PER_THREAD.clone()? {
            self.per_thread_stream()
        } else {
            self.legacy_stream()
        }
    }

    /// The default stream that all threads share, and that takes turns with every blocking stream. It allocates from the thread's
    /// memory resource as that is now.
    #[doc(alias("CU_STREAM_LEGACY", "cudaStreamLegacy", "LEGACY_DEFAULT_STREAM"))]
    pub fn legacy_stream(self) -> Result<Stream> {
        Stream::legacy(&self.context()?, self.memory_resource()?)
    }

    /// A blocking stream that this thread owns, and that other threads can be given. It allocates from the thread's memory resource
    /// as that is now. Other libraries have a per-thread stream of their own.
    #[doc(alias(
        "CU_STREAM_PER_THREAD",
        "cudaStreamPerThread",
        "PER_THREAD_DEFAULT_STREAM"
    ))]
    pub fn per_thread_stream(self) -> Result<Stream> {
        let stream = match self.with_singleton(|own| own.stream.clone()) {
            Some(stream) => stream,
            None => self.create_stream_with(StreamOptions::default().blocking(true))?,
        };
        let _replaced = self.with_singleton(|own| own.stream.replace(stream.clone()));
        Ok(stream.with_memory_resource(self.memory_resource()?))
    }

    /// What this thread's new streams allocate from: the [default pool](Self::default_pool), or plain
    /// allocations on a GPU without pools, unless another was set.
    #[doc(alias("cuDeviceGetMemPool", "cudaDeviceGetMemPool"))]
    pub fn memory_resource(self) -> Result<Arc<dyn MemoryResource>> {
        match self.with_singleton(|own| own.resource.clone()) {
            Some(resource) => Ok(resource),
            None => self.default_resource(),
        }
    }

    /// Sets what this thread's new streams allocate from. Existing streams and buffers keep their resource.
    #[doc(alias("cuDeviceSetMemPool", "cudaDeviceSetMemPool"))]
    pub fn set_memory_resource(self, resource: Arc<dyn MemoryResource>) {
        let _replaced = self.with_singleton(|own| own.resource.replace(resource));
    }

    fn default_resource(self) -> Result<Arc<dyn MemoryResource>> {
        if self.properties().memory_pools_supported()? {
            Ok(self.default_pool()?)
        } else {
            Ok(Arc::new(PlainResource::new()))
        }
    }

    /// The pool that buffers come from by default, one per GPU and process.
    ///
    /// # Errors
    /// [`ErrorKind::Unsupported`](crate::ErrorKind::Unsupported) on a GPU without pools.
    #[doc(alias("cuDeviceGetDefaultMemPool", "cudaDeviceGetDefaultMemPool"))]
    pub fn default_pool(self) -> Result<Arc<MemoryPool>> {
        let DefaultPool(pool) = self.attachment(DefaultPool::default);
        if pool.get().is_none() {
            // In a forked child the cell may be busy for good.
            driver::permitted().doing(|| "use CUDA")?;
        }
        pool.get_or_try_init(|| MemoryPool::new(self, Default::default()))
            .cloned()
    }
}
