//! Kernels give what the CPU computes.

mod classics;
mod compiling;
mod cooperation;
mod language;

fn assert_close(got: &[f32], wanted: &[f64]) {
    assert_eq!(got.len(), wanted.len());
    for (index, (got, wanted)) in got.iter().zip(wanted).enumerate() {
        let error = (f64::from(*got) - wanted).abs();
        assert!(error <= 1e-4 * wanted.abs().max(1.0), "value {index} is {got}, not {wanted}");
    }
}
