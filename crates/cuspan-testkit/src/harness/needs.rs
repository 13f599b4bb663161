//! What a test declares about where and how it runs.

use std::env;

/// What a test needs. Start with [`anywhere`], [`sim`], [`gpu`] or [`host`].
#[derive(Clone, Debug, Default)]
pub struct Needs {
    pub(super) place: Place,
    pub(super) machine: Option<String>,
    pub(super) alone: bool,
    pub(super) faults: bool,
    pub(super) nvrtc: bool,
    pub(super) variables: Vec<(String, String)>,
    tools: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Place {
    #[default]
    Anywhere,
    Simulator,
    Gpu,
    Host,
}

/// On the real GPU if there is one, else on the simulator's default machine.
pub fn anywhere() -> Needs {
    Needs::default()
}

/// On a simulated machine, such as `pcie:10`.
pub fn sim(machine: &str) -> Needs {
    Needs {
        place: Place::Simulator,
        ..Needs::default()
    }
    .or_sim(machine)
}

/// On a real GPU.
pub fn gpu() -> Needs {
    Needs {
        place: Place::Gpu,
        ..Needs::default()
    }
}

/// In a process of its own with no resolver installed. It needs no GPU.
pub fn host() -> Needs {
    Needs {
        place: Place::Host,
        ..Needs::default()
    }
}

impl Needs {
    /// The machine that stands in for a missing GPU.
    pub fn or_sim(mut self, machine: &str) -> Self {
        self.machine = Some(machine.to_owned());
        self
    }

    /// A process of its own, on a GPU too.
    pub fn alone(mut self) -> Self {
        self.alone = true;
        self
    }

    /// The test ruins the GPU state or makes failing calls on purpose. It runs alone and not under
    /// compute-sanitizer, and the simulator's findings do not fail it.
    pub fn faults(mut self) -> Self {
        self.faults = true;
        self.alone()
    }

    /// With [`host`]: the real NVRTC. The test runs once for each version at hand.
    pub fn nvrtc(mut self) -> Self {
        assert_eq!(self.place, Place::Host, "`nvrtc()` goes with `host()`");
        self.nvrtc = true;
        self
    }

    /// A variable, set from the start of the test's own process.
    pub fn env(mut self, key: &str, value: &str) -> Self {
        self.variables.push((key.to_owned(), value.to_owned()));
        self.alone()
    }

    /// A program on the `PATH`.
    pub fn tool(mut self, program: &str) -> Self {
        self.tools.push(program.to_owned());
        self
    }

    pub(super) fn missing_tool(&self) -> Option<&str> {
        let path = env::var_os("PATH").unwrap_or_default();
        let found = |tool: &str| {
            let file = format!("{tool}{}", env::consts::EXE_SUFFIX);
            env::split_paths(&path).any(|folder| folder.join(&file).is_file())
        };
        self.tools
            .iter()
            .map(String::as_str)
            .find(|tool| !found(tool))
    }
}
