use cuspan_core::Device;
use serde_json::json;

use crate::harness::{self, Outcome, anywhere, sim};
use crate::run::{Expect, assert_says, cuspan, fields, list};

tests! {
    info_describes_the_gpus_that_the_library_sees: anywhere(),
    all_adds_every_property: anywhere(),
    a_property_newer_than_the_driver_is_null: sim("nvlink:1,driver=12.0"),
    a_uuid_is_shown_as_cuda_visible_devices_takes_it: anywhere(),
    links_show_their_route: sim("isolated:2"),
    no_gpu_is_a_fact_and_no_failure: sim("nvlink:0"),
}

fn info_describes_the_gpus_that_the_library_sees() -> Outcome {
    let (text, report) = (cuspan("info").exits(0)?.stdout, cuspan("info").json(0)?);
    assert_eq!(fields(&report), "gpus libraries links simulated");
    assert_eq!(fields(&report["libraries"]), "driver nccl nvjitlink nvrtc");
    assert_eq!(fields(&report["libraries"]["driver"]), "path version");
    assert_eq!(report["simulated"], harness::simulated());
    let (major, minor) = cuspan_core::driver_version()?;
    assert_eq!(
        report["libraries"]["driver"]["version"],
        format!("{major}.{minor}")
    );
    assert_says(&text, &format!("Driver CUDA {major}.{minor}"));

    assert_eq!(list(&report["gpus"]).len(), Device::count()?);
    for (gpu, shown) in Device::all()?.into_iter().zip(list(&report["gpus"])) {
        let (major, minor) = gpu.compute_capability();
        let expected = json!({
            "ordinal": gpu.ordinal(),
            "name": gpu.name(),
            "uuid": gpu.uuid().to_string(),
            "pci_bus_id": gpu.pci_bus_id(),
            "compute_capability": format!("{major}.{minor}"),
            "multiprocessor_count": gpu.properties().multiprocessor_count()?,
            "memory_bytes": gpu.total_memory(),
        });
        let mut shown = shown.clone();
        // What NVML adds has tests of its own.
        shown.as_object_mut().unwrap().remove("hardware");
        assert_eq!(shown, expected);
        assert_says(&text, &format!("GPU {} {}", gpu.ordinal(), gpu.name()));
    }
    Ok(())
}

fn all_adds_every_property() -> Outcome {
    let shown = &cuspan("info --all").json(0)?["gpus"][0]["properties"];
    let mut names: Vec<&str> = Device::new(0)?
        .properties()
        .iter()
        .map(|(name, _)| name)
        .collect();
    names.sort_unstable();
    assert_eq!(fields(shown), names.join(" "));
    assert_eq!(
        (&shown["warp_size"], &shown["unified_addressing"]),
        (&json!(32), &json!(true))
    );
    assert_eq!(
        (&shown["compute_mode"], &shown["numa_id"]),
        (
            &json!("shared"),
            &json!(Device::new(0)?.properties().numa_id()?)
        )
    );
    assert_says(&cuspan("info --all").exits(0)?.stdout, "warp_size 32");
    Ok(())
}

fn a_property_newer_than_the_driver_is_null() -> Outcome {
    let report = cuspan("info --all").json(0)?;
    let (name, _) = Device::new(0)?
        .properties()
        .iter()
        .find(|(_, value)| value.is_err())
        .ok_or("none is new")?;
    assert_eq!(
        report["gpus"][0]["properties"].get(name),
        Some(&json!(null))
    );
    assert_says(
        &cuspan("info --all").exits(0)?.stdout,
        &format!("{name} needs a newer driver"),
    );
    Ok(())
}

fn a_uuid_is_shown_as_cuda_visible_devices_takes_it() -> Outcome {
    assert_says(
        &cuspan("info").exits(0)?.stdout,
        &format!("GPU-{}", Device::new(0)?.uuid()),
    );
    Ok(())
}

fn links_show_their_route() -> Outcome {
    let link = |accessor, owner| {
        json!({
            "accessor": accessor, "owner": owner, "can_access": false, "native_atomics": false,
            "performance_rank": null, "route": "staged", "reason": "no_link",
            "detail": cuspan_p2p::Reason::NoLink.to_string(),
        })
    };
    assert_eq!(
        cuspan("info").json(0)?["links"],
        json!([link(0, 1), link(1, 0)])
    );
    assert_says(&cuspan("info").exits(0)?.stdout, "GPU 0 - staged");
    Ok(())
}

fn no_gpu_is_a_fact_and_no_failure() -> Outcome {
    assert_says(&cuspan("info").exits(0)?.stdout, "sees no GPU");
    let report = cuspan("info").json(0)?;
    assert_eq!(
        (&report["gpus"], &report["simulated"]),
        (&json!([]), &json!(true))
    );
    Ok(())
}
