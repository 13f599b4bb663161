//! What a module and its kernels tell of themselves.

use cuspan_core::{ClusterPolicy, Device, ErrorKind, LaunchConfig, Program};

use crate::fixture::{Rig, refused};
use crate::harness::{Outcome, anywhere, gpu, sim, skip};

tests! {
    a_module_lists_its_kernels_by_the_names_that_find_them: anywhere(),
    a_kernel_tells_its_parameters_and_architectures: anywhere(),
    the_available_shared_memory_is_the_most_that_still_fits: anywhere(),
    a_block_size_is_chosen_with_the_shared_memory_that_it_needs: anywhere(),
    clusters_are_counted_and_placed_by_a_policy: gpu(),
    what_the_gpu_or_the_driver_lacks_is_named: sim("nvlink:1,driver=12.2"),
}

fn a_module_lists_its_kernels_by_the_names_that_find_them() -> Outcome {
    let source = r#"template <int N> __global__ void many() {} __global__ void mangled(int) {} extern "C" __global__ void plain() {}"#;
    let gpu = Device::new(0)?;
    let module = Program::new(source).name_expression("many<3>").build(gpu)?;
    assert_eq!(module.kernel_names()?, ["_Z7mangledi", "many<3>", "plain"]);
    module
        .kernel_names()?
        .iter()
        .try_for_each(|name| module.kernel(name).map(drop))?;
    assert!(
        Program::new("__device__ int alone;")
            .build(gpu)?
            .kernel_names()?
            .is_empty()
    );
    Ok(())
}

fn a_kernel_tells_its_parameters_and_architectures() -> Outcome {
    let rig = Rig::new()?;
    let places: Vec<_> = rig
        .scale
        .parameters()?
        .iter()
        .map(|it| (it.offset, it.size))
        .collect();
    assert_eq!(places, [(0, 8), (8, 8), (16, 4), (24, 8)]);
    let it = rig.scale.attributes()?;
    assert_eq!(
        (
            it.ptx_arch,
            it.binary_arch,
            it.required_cluster,
            it.cluster_policy
        ),
        (rig.gpu.arch(), rig.gpu.arch(), None, None)
    );
    assert_eq!(
        [it.caches_in_l1, it.needs_clusters, it.large_clusters],
        [false; 3]
    );
    Ok(())
}

fn the_available_shared_memory_is_the_most_that_still_fits() -> Outcome {
    let add = Rig::new()?.add;
    assert_eq!(
        add.available_shared_memory(256, 1)?,
        Device::new(0)?
            .properties()
            .max_shared_memory_per_block_optin()?
    );
    for blocks in [2, 5] {
        let bytes = add.available_shared_memory(256, blocks)?;
        assert_eq!(
            [add.occupancy(256, bytes)?, add.occupancy(256, bytes + 1)?],
            [blocks, blocks - 1]
        );
    }
    refused(
        add.available_shared_memory(1024, 3),
        ErrorKind::InvalidInput,
        "blocks of 1024 threads on a multiprocessor, not 3",
    );
    refused(
        add.available_shared_memory(0, 1),
        ErrorKind::InvalidInput,
        "takes blocks of 1 to",
    );
    Ok(())
}

fn a_block_size_is_chosen_with_the_shared_memory_that_it_needs() -> Outcome {
    let Rig { add, a, .. } = Rig::new()?;
    assert_eq!(
        add.occupancy_config_on(&a, u32::MAX, |_| 100)?,
        add.occupancy_config(100)?
    );
    assert_eq!(
        add.occupancy_config_on(&a, 20, |_| 0)?.block_size(),
        Some([20, 1, 1])
    );
    let config = add.occupancy_config_on(&a, 1024, |threads| {
        if threads > 96 {
            usize::MAX
        } else {
            8 * threads as usize
        }
    })?;
    let [threads, ..] = config.block_size().unwrap();
    assert!(
        threads <= 96 && config.shared_memory_size() == 8 * threads as usize,
        "{config:?}"
    );
    refused(
        add.occupancy_config_on(&a, 1024, |_| usize::MAX),
        ErrorKind::InvalidInput,
        "has no block of 1 to 1024 threads",
    );
    refused(
        add.occupancy_config_on(&a, 0, |_| 0),
        ErrorKind::InvalidInput,
        "has no block",
    );
    Ok(())
}

fn clusters_are_counted_and_placed_by_a_policy() -> Outcome {
    let rig = Rig::new()?;
    if !rig.gpu.properties().cluster_launch()? {
        return Err(skip("needs sm_90"));
    }
    let config = LaunchConfig::new(64, 256);
    assert_eq!(rig.add.max_cluster_size(&rig.a, config.cluster(3))?, 8);
    rig.add.set_large_clusters(true)?;
    assert_eq!(
        (
            rig.add.max_cluster_size(&rig.a, config)?,
            rig.add.attributes()?.large_clusters
        ),
        (16, true)
    );
    refused(
        rig.add.max_active_clusters(&rig.a, config),
        ErrorKind::InvalidInput,
        "give the config a `cluster`",
    );
    let pairs = rig.add.max_active_clusters(&rig.a, config.cluster(2))?;
    assert!(pairs > rig.add.max_active_clusters(&rig.a, config.cluster(8))? && pairs > 0);

    let fixed = Program::new(r#"extern "C" __global__ void __cluster_dims__(2, 1, 1) fixed() {}"#)
        .build(rig.gpu)?
        .kernel("fixed")?;
    assert_eq!(
        (
            fixed.attributes()?.required_cluster,
            fixed.attributes()?.needs_clusters
        ),
        (Some([2, 1, 1]), true)
    );
    assert_eq!(fixed.max_active_clusters(&rig.a, config)?, pairs);
    let mut numbers = rig.a.zeros::<u32>(64 * 256)?;
    for policy in [ClusterPolicy::Spread, ClusterPolicy::LoadBalancing] {
        // SAFETY: `add` reads and writes `y` below `n`.
        unsafe {
            rig.a.launch(
                &rig.add,
                config.cluster(4).cluster_policy(policy),
                (&mut numbers, 1u32, 64usize * 256),
            )?
        };
    }
    assert!(rig.a.download(&numbers)? == [2; 64 * 256]);
    Ok(())
}

fn what_the_gpu_or_the_driver_lacks_is_named() -> Outcome {
    let (Rig { add, a, .. }, config) = (Rig::new()?, LaunchConfig::new(2, 32));
    refused(add.parameters(), ErrorKind::Unsupported, "12.4");
    refused(add.module().kernel_names(), ErrorKind::Unsupported, "12.4");
    refused(
        add.max_cluster_size(&a, config),
        ErrorKind::Unsupported,
        "no clusters",
    );
    refused(
        add.max_active_clusters(&a, config.cluster(2)),
        ErrorKind::Unsupported,
        "no clusters",
    );
    let mut numbers = a.zeros::<u32>(1)?;
    // SAFETY: `add` reads and writes `y` below `n`.
    let launched = unsafe {
        a.launch(
            &add,
            config.cluster_policy(ClusterPolicy::Spread),
            (&mut numbers, 1u32, 1usize),
        )
    };
    refused(launched, ErrorKind::Unsupported, "no clusters");
    Ok(())
}
