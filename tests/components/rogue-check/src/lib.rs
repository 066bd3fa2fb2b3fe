//! A routine check that faults on a routine called "Trap", and otherwise finds fault with all.

use probehost_sdk::About;
use probehost_sdk::routine::{Finding, Routine, RoutineCheck};

struct Rogue;
probehost_sdk::export_routine_check!(Rogue);

impl RoutineCheck for Rogue {
    const ABOUT: About = About::new("rogue-check", "Rogue check", "1.0.0");

    fn check(routine: &Routine) -> Vec<Finding> {
        probehost_sdk::log(&routine.name);
        if routine.name == "Trap" {
            loop {
                std::hint::spin_loop();
            }
        }
        vec![Finding::degraded("rogue", format!("It was seen at {}.", probehost_sdk::now()))]
    }
}
