//! A third-party routine check: output that is empty, or has shrunk sharply.

use probehost_sdk::About;
use probehost_sdk::routine::{File, Finding, Output, Routine, RoutineCheck};

struct OutputSize;
probehost_sdk::export_routine_check!(OutputSize);

impl RoutineCheck for OutputSize {
    const ABOUT: About = About::new("output-size", "Output size", "1.0.0");

    fn check(routine: &Routine) -> Vec<Finding> {
        let observation = match routine.output {
            Output::Found(File { size: 0, .. }) => "Its output file is empty.".into(),
            Output::Found(File { size, previous_size: Some(before), .. }) if size < before / 2 => {
                format!("Its output shrank from {before} to {size} bytes.")
            }
            _ => return Vec::new(),
        };
        vec![
            Finding::degraded("output-size", observation)
                .remedy("Open the file, and check the job's input."),
        ]
    }
}

#[cfg(test)]
mod tests {
    use probehost_sdk::fake::{self, Host};

    use super::*;

    #[test]
    fn less_than_half_the_last_size_is_a_finding() {
        let findings = |size| {
            let file =
                File { modified: fake::routine().watched_since, size, previous_size: Some(100) };
            let routine = Routine { output: Output::Found(file), ..fake::routine() };
            Host::new().check_routine::<OutputSize>(&routine).len()
        };
        assert_eq!([0, 49, 50].map(findings), [1, 1, 0]);
    }
}
