use cuspan_core::kernels;

#[kernels(source = "")]
mod not_unsafe {}

#[kernels(source = "")]
unsafe mod no_length {
    fn scale(x: &mut [f32]);
}

#[kernels(source = "")]
unsafe mod misspelled {
    #[threads(len)]
    fn scale(#[len(lne)] x: &mut [f32], len: usize);
}

#[kernels(source = "")]
unsafe mod float_size {
    fn scale(#[len(by)] x: &mut [f32], by: f32);
}

#[kernels(source = "")]
unsafe mod unchecked_arithmetic {
    fn scale(#[len(n << 2)] x: &mut [f32], n: usize);
}

#[kernels(source = "")]
unsafe mod grid_alone {
    #[grid(1)]
    fn idle();
}

#[kernels(source = "")]
unsafe mod unknown_attribute {
    #[blocks(1)]
    fn idle();
}

#[kernels(source = "")]
unsafe mod foreign_struct {
    fn shift(by: Point);
}

#[kernels(source = "")]
unsafe mod rust_layout {
    struct Point {
        x: f32,
    }
}

#[kernels(source = "")]
unsafe mod open_type {
    fn fill<T: Copy>(value: T);
}

#[kernels(source = "")]
unsafe mod code_as_name {
    #[name("idle); }")]
    fn idle();
}

fn main() {}
