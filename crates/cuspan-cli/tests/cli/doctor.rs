use cuspan_core::Device;
use serde_json::{Value, json};

use crate::harness::{Outcome, anywhere, host, sim};
use crate::run::{Expect, assert_says, cuspan, fields, list};

tests! {
    a_good_machine_is_healthy: anywhere(),
    one_gpu_is_tried_with_two_contexts: sim("nvlink:1"),
    having_no_links_is_healthy: sim("isolated:2"),
    every_link_gets_its_turn_past_the_peer_limit: sim("pcie:10"),
    a_link_that_loses_data_is_named: sim("broken:2"),
    a_bad_link_is_found_with_the_probe_turned_off: sim("broken:2").env("CUSPAN_PEER_PROBE", "0"),
    no_driver_comes_with_how_to_get_one: host(),
    no_gpu_is_a_failure: sim("nvlink:0"),
    without_nvrtc_the_rest_is_still_checked: sim("nvlink:2"),
    a_variable_that_would_fail_programs_is_named: sim("nvlink:1"),
    a_full_gpu_fails_and_its_links_are_skipped: sim("nvlink:2,memory=512K"),
}

fn checks<'a>(report: &'a Value, field: &str, value: &str) -> Vec<&'a Value> {
    list(&report["checks"])
        .iter()
        .filter(|check| check[field] == value)
        .collect()
}

fn statuses(report: &Value, name: &str) -> Value {
    checks(report, "check", name)
        .iter()
        .map(|check| check["status"].clone())
        .collect()
}

/// The one check that failed, with its cause and cure.
#[track_caller]
fn assert_failure(report: &Value, (name, gpus): (&str, &[usize]), cause: &str, cure: &str) {
    let [failure] = checks(report, "status", "failed")[..] else {
        panic!("not one failure: {report:#}")
    };
    assert_eq!(
        [&report["healthy"], &failure["check"], &failure["gpus"]],
        [&json!(false), &json!(name), &json!(gpus)]
    );
    assert_says(&failure["detail"].to_string(), cause);
    assert_says(&failure["cure"].to_string(), cure);
}

fn a_good_machine_is_healthy() -> Outcome {
    let (report, count) = (cuspan("doctor").json(0)?, Device::count()?);
    assert_eq!(fields(&report), "checks healthy simulated");
    assert_eq!(report["healthy"], true);
    list(&report["checks"])
        .iter()
        .for_each(|check| assert_eq!(fields(check), "check cure detail gpus status"));
    let links = (count * (count - 1) / 2).max(1);
    for (name, times) in [
        ("driver", 1),
        ("nvrtc", 1),
        ("memory", count),
        ("kernel", count),
        ("link", links),
    ] {
        assert_eq!(
            statuses(&report, name),
            json!(vec!["passed"; times]),
            "{name}"
        );
    }
    Ok(())
}

fn one_gpu_is_tried_with_two_contexts() -> Outcome {
    assert_says(
        &cuspan("doctor").exits(0)?.stdout,
        "ok Two contexts copies arrive",
    );
    Ok(())
}

fn having_no_links_is_healthy() -> Outcome {
    assert_says(
        &cuspan("doctor").exits(0)?.stdout,
        "ok GPU 0 and GPU 1 staged copies arrive",
    );
    Ok(())
}

fn every_link_gets_its_turn_past_the_peer_limit() -> Outcome {
    let text = cuspan("doctor").exits(0)?.stdout;
    assert_eq!(
        text.matches("direct and staged copies arrive").count(),
        45,
        "{text}"
    );
    Ok(())
}

fn a_link_that_loses_data_is_named() -> Outcome {
    assert_failure(
        &cuspan("doctor").json(1)?,
        ("link", &[0, 1]),
        "loses data",
        "iommu=pt",
    );
    assert_says(&cuspan("doctor").exits(1)?.stdout, "FAIL GPU 0 and GPU 1");
    Ok(())
}

fn a_bad_link_is_found_with_the_probe_turned_off() -> Outcome {
    assert_failure(
        &cuspan("doctor").json(1)?,
        ("link", &[0, 1]),
        "lost data",
        "iommu=pt",
    );
    Ok(())
}

fn no_driver_comes_with_how_to_get_one() -> Outcome {
    let folder = tempfile::tempdir()?;
    let report = cuspan("doctor")
        .env("CUSPAN_LIBCUDA", folder.path().join("absent.so"))
        .json(1)?;
    assert_failure(
        &report,
        ("driver", &[]),
        "absent.so",
        "install NVIDIA's driver",
    );
    Ok(())
}

fn no_gpu_is_a_failure() -> Outcome {
    assert_failure(
        &cuspan("doctor").json(1)?,
        ("gpus", &[]),
        "sees no GPU",
        "CUDA_VISIBLE_DEVICES",
    );
    Ok(())
}

fn without_nvrtc_the_rest_is_still_checked() -> Outcome {
    let folder = tempfile::tempdir()?;
    let report = cuspan("doctor")
        .env("CUSPAN_LIBNVRTC", folder.path().join("absent.so"))
        .json(1)?;
    assert_failure(&report, ("nvrtc", &[]), "absent.so", "pip install");
    assert_eq!(statuses(&report, "kernel"), json!(["skipped", "skipped"]));
    assert_eq!(statuses(&report, "link"), json!(["passed"]));
    Ok(())
}

fn a_variable_that_would_fail_programs_is_named() -> Outcome {
    for (variable, check) in [
        ("CUSPAN_CACHE_SIZE", "kernel"),
        ("CUSPAN_TRANSFER_THREADS", "memory"),
    ] {
        assert_failure(
            &cuspan("doctor").env(variable, "x").json(1)?,
            (check, &[0]),
            variable,
            "correct or unset",
        );
    }
    Ok(())
}

fn a_full_gpu_fails_and_its_links_are_skipped() -> Outcome {
    let report = cuspan("doctor").json(1)?;
    assert_eq!(statuses(&report, "memory"), json!(["failed", "failed"]));
    assert_says(
        &checks(&report, "check", "memory")[0]["cure"].to_string(),
        "hold the memory",
    );
    assert_eq!(statuses(&report, "link"), json!(["skipped"]));
    Ok(())
}
