use std::fs;

use cuspan_core::Device;
use serde_json::{Value, json};

use crate::harness::{self, Outcome, anywhere, sim};
use crate::run::{Expect, assert_says, cuspan, fields, list};

tests! {
    every_path_has_its_figures: anywhere(),
    all_but_pageable_copies_are_gated: sim("nvlink:2"),
    every_form_says_that_it_is_simulated_and_has_one_gpu: sim("nvlink:1"),
    the_heat_map_has_the_figures_of_the_text: sim("pcie:3"),
    a_missing_link_has_a_reason_and_no_figure: sim("isolated:2"),
    a_link_that_loses_data_has_no_figure: sim("broken:2"),
    data_that_does_not_arrive_is_an_error: sim("broken:2").env("CUSPAN_PEER_PROBE", "0"),
    odd_sizes_are_measured: sim("nvlink:2,pools=off"),
    a_size_that_does_not_fit_names_the_option: sim("nvlink:2,memory=256M"),
    an_unwritable_heat_map_loses_no_figures: sim("nvlink:2"),
    no_gpu_is_an_error: sim("nvlink:0"),
    a_failing_driver_call_never_leaves_the_gate_shut: sim("nvlink:2").faults(),
}

const NOT_A_GPU: &str = "its times are not a GPU's";

fn positive(figure: &Value) -> bool {
    figure.as_f64().is_some_and(|figure| figure > 0.0)
}

fn has_figures(path: &Value) -> bool {
    ["gb_per_s", "both_ways_gb_per_s", "latency_us"]
        .iter()
        .all(|field| positive(&path[field]))
}

/// What a reader of the heat map sees.
fn words_of(svg: &str) -> Result<Vec<String>, roxmltree::Error> {
    let document = roxmltree::Document::parse(svg)?;
    let texts = document
        .descendants()
        .filter(|node| node.has_tag_name("text"))
        .filter_map(|node| node.text());
    Ok(texts.map(str::to_owned).collect())
}

fn every_path_has_its_figures() -> Outcome {
    let (report, count) = (
        cuspan("bandwidth --size 1M --repeats 2").json(0)?,
        Device::count()?,
    );
    assert_eq!(
        fields(&report),
        "gpus host notes peers repeats simulated size_bytes two_contexts"
    );
    assert_eq!(
        report["gpus"][0],
        json!({"ordinal": 0, "name": Device::new(0)?.name()})
    );
    assert_eq!([&report["size_bytes"], &report["repeats"]], [1 << 20, 2]);
    assert_eq!(
        [&report["simulated"], &report["two_contexts"]],
        [harness::simulated(), count == 1]
    );
    assert_eq!(
        report["notes"].to_string().contains(NOT_A_GPU),
        harness::simulated()
    );

    let (host, peers) = (list(&report["host"]), list(&report["peers"]));
    assert_eq!(
        (host.len(), peers.len()),
        (4 * count, 2 * (count * (count - 1)).max(2))
    );
    for path in host {
        assert_eq!(
            fields(path),
            "direction gated gb_per_s gpu latency_us memory"
        );
        assert!(
            positive(&path["gb_per_s"]) && positive(&path["latency_us"]),
            "{path}"
        );
    }
    for path in peers {
        assert_eq!(
            fields(path),
            "both_ways_gb_per_s from_gpu gated gb_per_s latency_us route to_gpu unavailable"
        );
        assert!(
            has_figures(path) || (path["route"] == "direct" && path["unavailable"].is_string()),
            "{path}"
        );
    }
    Ok(())
}

fn all_but_pageable_copies_are_gated() -> Outcome {
    let report = cuspan("bandwidth").json(0)?;
    let kind = |path: &Value| json!([path["memory"], path["direction"], path["gated"]]);
    let expected = json!([
        ["pinned", "to_gpu", true],
        ["pinned", "from_gpu", true],
        ["pageable", "to_gpu", false],
        ["pageable", "from_gpu", false],
    ]);
    assert_eq!(
        list(&report["host"])[..4]
            .iter()
            .map(kind)
            .collect::<Value>(),
        expected
    );
    assert!(
        list(&report["peers"])
            .iter()
            .all(|path| path["gated"] == true && has_figures(path)),
        "{report:#}"
    );
    Ok(())
}

fn every_form_says_that_it_is_simulated_and_has_one_gpu() -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    let text = cuspan("bandwidth --svg").arg(file.path()).exits(0)?.stdout;
    let (svg, report) = (
        words_of(&fs::read_to_string(file.path())?)?.join(" "),
        cuspan("bandwidth").json(0)?,
    );
    for form in [text, svg, report["notes"].to_string()] {
        assert_says(&form, NOT_A_GPU);
        assert_says(&form, "between two contexts");
    }
    assert!(list(&report["peers"]).iter().all(has_figures), "{report:#}");
    Ok(())
}

fn the_heat_map_has_the_figures_of_the_text() -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    let text = cuspan("bandwidth --svg").arg(file.path()).exits(0)?.stdout;
    let figures = |mut words: Vec<String>| {
        words.retain(|word| word.contains('.') && word.parse::<f64>().is_ok());
        words.sort();
        words
    };
    let drawn = words_of(&fs::read_to_string(file.path())?)?;
    assert_eq!(
        drawn
            .iter()
            .filter(|word| word.parse::<f64>().is_ok())
            .count(),
        2 * 4 * 3 + 6 * 3 * 2
    );
    assert_eq!(
        figures(drawn),
        figures(text.split_whitespace().map(str::to_owned).collect())
    );
    Ok(())
}

fn only_staging_is_measured(reason: &str) -> Outcome {
    let report = cuspan("bandwidth").json(0)?;
    let [direct, staged, ..] = list(&report["peers"]) else {
        panic!("{report:#}")
    };
    assert_eq!(
        [&direct["route"], &direct["gb_per_s"]],
        [&json!("direct"), &json!(null)]
    );
    assert_says(&direct["unavailable"].to_string(), reason);
    assert!(
        staged["route"] == "staged" && has_figures(staged),
        "{staged}"
    );
    let text = cuspan("bandwidth").exits(0)?.stdout;
    assert_says(&text, "from GPU 0 - n/a");
    assert_says(&text, reason);
    Ok(())
}

fn a_missing_link_has_a_reason_and_no_figure() -> Outcome {
    only_staging_is_measured("no peer link")
}

fn a_link_that_loses_data_has_no_figure() -> Outcome {
    only_staging_is_measured("loses data")
}

fn data_that_does_not_arrive_is_an_error() -> Outcome {
    let printed = cuspan("bandwidth").exits(1)?;
    assert_says(
        &printed.stderr,
        "GPU 0 to GPU 1, direct: the data did not arrive",
    );
    assert_eq!(printed.stdout, "");
    Ok(())
}

fn odd_sizes_are_measured() -> Outcome {
    for size in [1, 13, 300_001] {
        assert_eq!(
            cuspan(&format!("bandwidth --size {size}")).json(0)?["size_bytes"],
            size
        );
    }
    Ok(())
}

fn a_size_that_does_not_fit_names_the_option() -> Outcome {
    assert_says(
        &cuspan("bandwidth --size 1G").exits(1)?.stderr,
        "copies of 1 GiB (see --size)",
    );
    assert_says(
        &cuspan(&format!("bandwidth --size {}", usize::MAX))
            .exits(1)?
            .stderr,
        "(see --size)",
    );
    Ok(())
}

fn an_unwritable_heat_map_loses_no_figures() -> Outcome {
    let folder = tempfile::tempdir()?;
    let printed = cuspan("bandwidth --svg")
        .arg(folder.path().join("absent/map.svg"))
        .exits(1)?;
    assert_says(&printed.stderr, "cannot write the heat map to");
    assert_says(&printed.stdout, "pinned to GPU");
    Ok(())
}

fn no_gpu_is_an_error() -> Outcome {
    assert_says(&cuspan("bandwidth").exits(1)?.stderr, "sees no GPU");
    Ok(())
}

/// A gate that stayed shut would hang the command when it frees its buffers.
fn a_failing_driver_call_never_leaves_the_gate_shut() -> Outcome {
    let mut gate_failed = false;
    for call in 1..=150 {
        let output = cuspan("bandwidth --size 8")
            .env("CUSPAN_SIM_MACHINE", format!("nvlink:1,fail={call}"))
            .output()?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(
            matches!(output.status.code(), Some(0 | 1)),
            "call {call}: {complaint}"
        );
        gate_failed |= complaint.contains("cuStreamWaitValue32");
    }
    assert!(gate_failed, "the failures did not reach as far as the gate");
    Ok(())
}
