//! The device properties: one row each.

use cuspan_sys::driver::CUdevice_attribute;

use super::properties::{
    ComputeMode, DeviceProperties, NumaConfig, Property, PropertyValue, RdmaWriteOrdering,
};
use crate::error::Result;

type Getter = fn(&DeviceProperties) -> Result<PropertyValue>;

macro_rules! properties {
    (@slot cached $name:ident) => { Some(Slot::$name as usize) };
    (@slot live $name:ident) => { None };
    ($(#[$doc:meta] $caching:ident $name:ident: $type:ty = $attribute:ident;)*) => {
        #[allow(non_camel_case_types, dead_code)]
        enum Slot { $($name,)* }

        pub(super) const GETTERS: &[(&str, Getter)] =
            &[$((stringify!($name), |all| all.$name().map(Property::into_value)),)*];

        pub(super) const COUNT: usize = [$(stringify!($name),)*].len();

        impl DeviceProperties {$(
            #[$doc]
            pub fn $name(&self) -> Result<$type> {
                self.read(properties!(@slot $caching $name), CUdevice_attribute::$attribute, stringify!($name))
            }
        )*}
    };
}

properties! {
    /// The most threads in one block.
    cached max_threads_per_block: u32 = CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
    /// The most threads of a block along x.
    cached max_block_dim_x: u32 = CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X;
    /// The most threads of a block along y.
    cached max_block_dim_y: u32 = CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y;
    /// The most threads of a block along z.
    cached max_block_dim_z: u32 = CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z;
    /// The most blocks of a grid along x.
    cached max_grid_dim_x: u32 = CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X;
    /// The most blocks of a grid along y.
    cached max_grid_dim_y: u32 = CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y;
    /// The most blocks of a grid along z.
    cached max_grid_dim_z: u32 = CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z;
    /// Shared memory that a block may use without opting in, in bytes.
    cached max_shared_memory_per_block: usize = CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK;
    /// Room for `__constant__` variables, in bytes.
    cached total_constant_memory: usize = CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY;
    /// Threads in a warp.
    cached warp_size: u32 = CU_DEVICE_ATTRIBUTE_WARP_SIZE;
    /// The longest row pitch that a pitched copy takes, in bytes.
    cached max_pitch: usize = CU_DEVICE_ATTRIBUTE_MAX_PITCH;
    /// The largest width of a 1D texture.
    cached maximum_texture1d_width: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH;
    /// The largest width of a 1D texture over linear memory.
    cached maximum_texture1d_linear_width: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH;
    /// The largest width of a mipmapped 1D texture.
    cached maximum_texture1d_mipmapped_width: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH;
    /// The largest width of a 2D texture.
    cached maximum_texture2d_width: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH;
    /// The largest height of a 2D texture.
    cached maximum_texture2d_height: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT;
    /// The largest width of a 2D texture over linear memory.
    cached maximum_texture2d_linear_width: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH;
    /// The largest height of a 2D texture over linear memory.
    cached maximum_texture2d_linear_height: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT;
    /// The largest pitch of a 2D texture over linear memory, in bytes.
    cached maximum_texture2d_linear_pitch: usize = CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH;
    /// The largest width of a mipmapped 2D texture.
    cached maximum_texture2d_mipmapped_width: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH;
    /// The largest height of a mipmapped 2D texture.
    cached maximum_texture2d_mipmapped_height: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT;
    /// The largest width of a 3D texture.
    cached maximum_texture3d_width: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH;
    /// The largest height of a 3D texture.
    cached maximum_texture3d_height: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT;
    /// The largest depth of a 3D texture.
    cached maximum_texture3d_depth: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH;
    /// The largest width of a 3D texture, under the second set of limits.
    cached maximum_texture3d_width_alternate: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE;
    /// The largest height of a 3D texture, under the second set of limits.
    cached maximum_texture3d_height_alternate: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT_ALTERNATE;
    /// The largest depth of a 3D texture, under the second set of limits.
    cached maximum_texture3d_depth_alternate: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE;
    /// The largest width of a cube map texture.
    cached maximum_texturecubemap_width: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_WIDTH;
    /// The largest width of a layered 1D texture.
    cached maximum_texture1d_layered_width: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_WIDTH;
    /// The most layers of a layered 1D texture.
    cached maximum_texture1d_layered_layers: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_LAYERS;
    /// The largest width of a layered 2D texture.
    cached maximum_texture2d_layered_width: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_WIDTH;
    /// The largest height of a layered 2D texture.
    cached maximum_texture2d_layered_height: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_HEIGHT;
    /// The most layers of a layered 2D texture.
    cached maximum_texture2d_layered_layers: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_LAYERS;
    /// The largest width of a layered cube map texture.
    cached maximum_texturecubemap_layered_width: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_LAYERED_WIDTH;
    /// The most layers of a layered cube map texture.
    cached maximum_texturecubemap_layered_layers: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_LAYERED_LAYERS;
    /// The largest width of a 1D surface.
    cached maximum_surface1d_width: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_WIDTH;
    /// The largest width of a 2D surface.
    cached maximum_surface2d_width: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_WIDTH;
    /// The largest height of a 2D surface.
    cached maximum_surface2d_height: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_HEIGHT;
    /// The largest width of a 3D surface.
    cached maximum_surface3d_width: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_WIDTH;
    /// The largest height of a 3D surface.
    cached maximum_surface3d_height: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_HEIGHT;
    /// The largest depth of a 3D surface.
    cached maximum_surface3d_depth: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_DEPTH;
    /// The largest width of a layered 1D surface.
    cached maximum_surface1d_layered_width: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_LAYERED_WIDTH;
    /// The most layers of a layered 1D surface.
    cached maximum_surface1d_layered_layers: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_LAYERED_LAYERS;
    /// The largest width of a layered 2D surface.
    cached maximum_surface2d_layered_width: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_WIDTH;
    /// The largest height of a layered 2D surface.
    cached maximum_surface2d_layered_height: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_HEIGHT;
    /// The most layers of a layered 2D surface.
    cached maximum_surface2d_layered_layers: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_LAYERS;
    /// The largest width of a cube map surface.
    cached maximum_surfacecubemap_width: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_WIDTH;
    /// The largest width of a layered cube map surface.
    cached maximum_surfacecubemap_layered_width: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_LAYERED_WIDTH;
    /// The most layers of a layered cube map surface.
    cached maximum_surfacecubemap_layered_layers: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_LAYERED_LAYERS;
    /// 32-bit registers that one block may use.
    cached max_registers_per_block: u32 = CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK;
    /// The multiprocessors' clock in kHz. Read anew each time.
    live clock_rate: u32 = CU_DEVICE_ATTRIBUTE_CLOCK_RATE;
    /// What a texture's start must be aligned to, in bytes.
    cached texture_alignment: usize = CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT;
    /// What the row pitch of a texture must be a multiple of, in bytes.
    cached texture_pitch_alignment: usize = CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT;
    /// Whether a copy can run beside a kernel.
    cached gpu_overlap: bool = CU_DEVICE_ATTRIBUTE_GPU_OVERLAP;
    /// How many multiprocessors it has.
    cached multiprocessor_count: u32 = CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
    /// Whether a watchdog ends long kernels. Read anew each time.
    live kernel_exec_timeout: bool = CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT;
    /// Whether it shares its memory with the host.
    cached integrated: bool = CU_DEVICE_ATTRIBUTE_INTEGRATED;
    /// Whether kernels can reach pinned host memory.
    cached can_map_host_memory: bool = CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY;
    /// Who may create contexts on it. Read anew each time.
    live compute_mode: ComputeMode = CU_DEVICE_ATTRIBUTE_COMPUTE_MODE;
    /// Whether kernels of one context can run at once.
    cached concurrent_kernels: bool = CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS;
    /// Whether its memory corrects errors.
    cached ecc_enabled: bool = CU_DEVICE_ATTRIBUTE_ECC_ENABLED;
    /// The bus part of its PCI address.
    cached pci_bus_id: u32 = CU_DEVICE_ATTRIBUTE_PCI_BUS_ID;
    /// The slot part of its PCI address.
    cached pci_device_id: u32 = CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID;
    /// The domain part of its PCI address.
    cached pci_domain_id: u32 = CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID;
    /// Whether Windows drives it as a compute-only card.
    cached tcc_driver: bool = CU_DEVICE_ATTRIBUTE_TCC_DRIVER;
    /// The memory's peak clock in kHz. Read anew each time.
    live memory_clock_rate: u32 = CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE;
    /// The width of its memory bus in bits.
    cached global_memory_bus_width: u32 = CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH;
    /// The size of the L2 cache, in bytes.
    cached l2_cache_size: usize = CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE;
    /// The most threads resident on one multiprocessor.
    cached max_threads_per_multiprocessor: u32 = CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR;
    /// Whether it shares one address space with the host.
    cached unified_addressing: bool = CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING;
    /// The first number of its compute capability.
    cached compute_capability_major: u32 = CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
    /// The second number of its compute capability.
    cached compute_capability_minor: u32 = CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR;
    /// Whether L1 can cache global memory.
    cached global_l1_cache_supported: bool = CU_DEVICE_ATTRIBUTE_GLOBAL_L1_CACHE_SUPPORTED;
    /// Whether L1 can cache local memory.
    cached local_l1_cache_supported: bool = CU_DEVICE_ATTRIBUTE_LOCAL_L1_CACHE_SUPPORTED;
    /// Shared memory on one multiprocessor, for all its blocks, in bytes.
    cached max_shared_memory_per_multiprocessor: usize = CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR;
    /// 32-bit registers on one multiprocessor, for all its blocks.
    cached max_registers_per_multiprocessor: u32 = CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR;
    /// Whether it has managed memory.
    cached managed_memory: bool = CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY;
    /// Whether it shares a board with other GPUs.
    cached multi_gpu_board: bool = CU_DEVICE_ATTRIBUTE_MULTI_GPU_BOARD;
    /// An id that the GPUs of one board have in common.
    cached multi_gpu_board_group_id: u32 = CU_DEVICE_ATTRIBUTE_MULTI_GPU_BOARD_GROUP_ID;
    /// Whether its link to the host carries all atomic operations.
    cached host_native_atomic_supported: bool = CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED;
    /// How many times faster `f32` arithmetic is than `f64`. Read anew each time.
    live single_to_double_precision_perf_ratio: u32 = CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO;
    /// Whether kernels can reach ordinary host memory.
    cached pageable_memory_access: bool = CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS;
    /// Whether the host may touch managed memory while kernels run.
    cached concurrent_managed_access: bool = CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS;
    /// Whether a running kernel can be interrupted for other work.
    cached compute_preemption_supported: bool = CU_DEVICE_ATTRIBUTE_COMPUTE_PREEMPTION_SUPPORTED;
    /// Whether registered memory has the same address on the GPU as on the host.
    cached can_use_host_pointer_for_registered_mem: bool = CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM;
    /// Whether it runs kernels that synchronise their whole grid.
    cached cooperative_launch: bool = CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH;
    /// Shared memory that a block may use at most, which `launch` opts in to, in bytes.
    cached max_shared_memory_per_block_optin: usize = CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
    /// Whether it reaches ordinary host memory through the host's page tables.
    cached pageable_memory_access_uses_host_page_tables: bool = CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES;
    /// Whether the host reaches managed memory on the GPU without moving it.
    cached direct_managed_mem_access_from_host: bool = CU_DEVICE_ATTRIBUTE_DIRECT_MANAGED_MEM_ACCESS_FROM_HOST;
    /// Whether addresses can be reserved and mapped apart from allocating.
    cached virtual_memory_management_supported: bool = CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED;
    /// Whether memory can be shared as a file descriptor.
    cached handle_type_posix_file_descriptor_supported: bool = CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED;
    /// Whether memory can be shared as a Windows NT handle.
    cached handle_type_win32_handle_supported: bool = CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_WIN32_HANDLE_SUPPORTED;
    /// Whether memory can be shared as a Windows KMT handle.
    cached handle_type_win32_kmt_handle_supported: bool = CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_WIN32_KMT_HANDLE_SUPPORTED;
    /// The most blocks resident on one multiprocessor.
    cached max_blocks_per_multiprocessor: u32 = CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR;
    /// Whether it has compressible memory.
    cached generic_compression_supported: bool = CU_DEVICE_ATTRIBUTE_GENERIC_COMPRESSION_SUPPORTED;
    /// How much of L2 can be set aside for persisting data, in bytes.
    cached max_persisting_l2_cache_size: usize = CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE;
    /// The largest range that one L2 access policy covers, in bytes.
    cached max_access_policy_window_size: usize = CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE;
    /// Whether network cards can reach memory that was mapped by hand.
    cached gpu_direct_rdma_with_cuda_vmm_supported: bool = CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED;
    /// Shared memory that the driver takes from each block, in bytes.
    cached reserved_shared_memory_per_block: usize = CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK;
    /// Whether it has partly resident arrays.
    cached sparse_cuda_array_supported: bool = CU_DEVICE_ATTRIBUTE_SPARSE_CUDA_ARRAY_SUPPORTED;
    /// Whether host memory can be registered for reading only.
    cached read_only_host_register_supported: bool = CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED;
    /// Whether it has stream-ordered memory pools.
    cached memory_pools_supported: bool = CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED;
    /// Whether network cards can reach its memory directly.
    cached gpu_direct_rdma_supported: bool = CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED;
    /// How a network card's writes can be flushed: bit 0 by the host, bit 1 by a stream.
    cached gpu_direct_rdma_flush_writes_options: u32 = CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS;
    /// Who sees a network card's writes in order.
    cached gpu_direct_rdma_writes_ordering: RdmaWriteOrdering = CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING;
    /// How pools can be shared: bit 0 file descriptor, 1 NT handle, 2 KMT handle, 3 fabric.
    cached mempool_supported_handle_types: u32 = CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES;
    /// Whether an array can get its memory after it is created.
    cached deferred_mapping_cuda_array_supported: bool = CU_DEVICE_ATTRIBUTE_DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED;
    /// Whether its memory is a NUMA node.
    cached numa_config: NumaConfig = CU_DEVICE_ATTRIBUTE_NUMA_CONFIG;
    /// The NUMA node that its memory is, if any.
    cached numa_id: Option<u32> = CU_DEVICE_ATTRIBUTE_NUMA_ID;
    /// Whether one write can reach several GPUs through a switch.
    cached multicast_supported: bool = CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED;
    /// What a surface's start must be aligned to, in bytes.
    cached surface_alignment: usize = CU_DEVICE_ATTRIBUTE_SURFACE_ALIGNMENT;
    /// How many copy engines work beside kernels.
    cached async_engine_count: u32 = CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT;
    /// Whether 2D textures can be gathered from.
    cached can_tex2d_gather: bool = CU_DEVICE_ATTRIBUTE_CAN_TEX2D_GATHER;
    /// The largest width of a 2D texture that is gathered from.
    cached maximum_texture2d_gather_width: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_GATHER_WIDTH;
    /// The largest height of a 2D texture that is gathered from.
    cached maximum_texture2d_gather_height: u32 = CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_GATHER_HEIGHT;
    /// Whether streams have priorities.
    cached stream_priorities_supported: bool = CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED;
    /// Whether a stream's wait for a value can flush remote writes.
    cached can_flush_remote_writes: bool = CU_DEVICE_ATTRIBUTE_CAN_FLUSH_REMOTE_WRITES;
    /// Whether existing host memory can be pinned.
    cached host_register_supported: bool = CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED;
    /// Whether it can import timeline semaphores.
    cached timeline_semaphore_interop_supported: bool = CU_DEVICE_ATTRIBUTE_TIMELINE_SEMAPHORE_INTEROP_SUPPORTED;
    /// Whether blocks can be grouped into clusters.
    cached cluster_launch: bool = CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH;
    /// Whether streams can write and wait for 64-bit values.
    cached can_use_64_bit_stream_mem_ops: bool = CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS;
    /// Whether a stream's wait for a value can test with NOR.
    cached can_use_stream_wait_value_nor: bool = CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR;
    /// Whether its memory can be shared as a dma-buf.
    cached dma_buf_supported: bool = CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED;
    /// Whether events can be shared between processes.
    cached ipc_event_supported: bool = CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED;
    /// How many domains of memory synchronisation it has.
    cached mem_sync_domain_count: u32 = CU_DEVICE_ATTRIBUTE_MEM_SYNC_DOMAIN_COUNT;
    /// Whether kernels can copy through tensor maps.
    cached tensor_map_access_supported: bool = CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED;
    /// Whether memory can be shared across an NVLink fabric.
    cached handle_type_fabric_supported: bool = CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED;
    /// Whether a device function has one address in all contexts.
    cached unified_function_pointers: bool = CU_DEVICE_ATTRIBUTE_UNIFIED_FUNCTION_POINTERS;
    /// Whether its contexts go through the Multi-Process Service.
    cached mps_enabled: bool = CU_DEVICE_ATTRIBUTE_MPS_ENABLED;
    /// The host's NUMA node nearest to it, if the host has nodes.
    cached host_numa_id: Option<u32> = CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID;
    /// Whether a context can run inside a Direct3D 12 queue.
    cached d3d12_cig_supported: bool = CU_DEVICE_ATTRIBUTE_D3D12_CIG_SUPPORTED;
    /// The formats that its hardware decompresses, as bits.
    cached mem_decompress_algorithm_mask: u32 = CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_ALGORITHM_MASK;
    /// The longest input of one hardware decompression, in bytes.
    cached mem_decompress_maximum_length: usize = CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_MAXIMUM_LENGTH;
    /// Whether a context can run inside a Vulkan queue.
    cached vulkan_cig_supported: bool = CU_DEVICE_ATTRIBUTE_VULKAN_CIG_SUPPORTED;
    /// Its PCI device id in the high 16 bits, and the vendor's in the low.
    cached gpu_pci_device_id: u32 = CU_DEVICE_ATTRIBUTE_GPU_PCI_DEVICE_ID;
    /// Its PCI subsystem id in the high 16 bits, and that vendor's in the low.
    cached gpu_pci_subsystem_id: u32 = CU_DEVICE_ATTRIBUTE_GPU_PCI_SUBSYSTEM_ID;
    /// Whether memory of a given host node can be mapped by hand.
    cached host_numa_virtual_memory_management_supported: bool = CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED;
    /// Whether pools can lie on a given host node.
    cached host_numa_memory_pools_supported: bool = CU_DEVICE_ATTRIBUTE_HOST_NUMA_MEMORY_POOLS_SUPPORTED;
    /// Whether memory of a host node can be shared between machines.
    cached host_numa_multinode_ipc_supported: bool = CU_DEVICE_ATTRIBUTE_HOST_NUMA_MULTINODE_IPC_SUPPORTED;
    /// Whether pools can lie in host memory.
    cached host_memory_pools_supported: bool = CU_DEVICE_ATTRIBUTE_HOST_MEMORY_POOLS_SUPPORTED;
    /// Whether host memory can be mapped by hand.
    cached host_virtual_memory_management_supported: bool = CU_DEVICE_ATTRIBUTE_HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED;
    /// Whether pinned memory can be shared as a dma-buf.
    cached host_alloc_dma_buf_supported: bool = CU_DEVICE_ATTRIBUTE_HOST_ALLOC_DMA_BUF_SUPPORTED;
    /// Whether its link to the host carries only some atomic operations.
    cached only_partial_host_native_atomic_supported: bool = CU_DEVICE_ATTRIBUTE_ONLY_PARTIAL_HOST_NATIVE_ATOMIC_SUPPORTED;
}
