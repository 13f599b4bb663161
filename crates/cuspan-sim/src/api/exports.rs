//! Exporting the functions of a library other than the driver.

/// Defines each function twice. The table holds the private one, because an exported name could bind to
/// the real library in the process. `sys` is its module in cuspan-sys.
macro_rules! exports {
    ($($name:ident: $signature:ident = |$($parameter:ident: $type:ty),*| -> $result:ty $body:block)*) => {
        pub(crate) fn function(name: &str) -> Option<usize> {
            match name {
                $(stringify!($name) => {
                    #[allow(unused_unsafe)]
                    unsafe extern "C" fn private($($parameter: $type),*) -> $result {
                        // SAFETY: the program keeps the contract of the function of this name.
                        unsafe { $body }
                    }

                    #[unsafe(no_mangle)]
                    #[allow(non_snake_case)]
                    unsafe extern "C" fn $name($($parameter: $type),*) -> $result {
                        // SAFETY: the program's promises are passed on.
                        unsafe { private($($parameter),*) }
                    }

                    Some(private as sys::$signature as usize)
                })*
                _ => None,
            }
        }
    };
}

pub(crate) use exports;
