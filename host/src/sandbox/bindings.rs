//! The host's side of the WIT, generated.

pub(super) mod probe {
    wasmtime::component::bindgen!({
        world: "integration-probe",
        imports: {
            "probehost:probe/http.send": async | trappable,
            "probehost:probe/http.[method]response.read": async | trappable,
            default: trappable,
        },
        exports: { default: async },
        with: {
            "probehost:probe/http.request": probehost_core::grant::Wanted,
            "probehost:probe/http.response": crate::sandbox::gateway::Reply,
            "probehost:probe/grants.grant": probehost_core::grant::Grant,
            "probehost:probe/reports.report": probehost_core::integrations::Report,
        },
    });
}

pub(super) mod source {
    wasmtime::component::bindgen!({
        world: "routine-source",
        imports: { default: trappable },
        exports: { default: async },
        with: {
            "probehost:probe/clock": super::probe::probehost::probe::clock,
            "probehost:probe/log": super::probe::probehost::probe::log,
            "probehost:probe/key": super::probe::probehost::probe::key,
            "probehost:probe/http": super::probe::probehost::probe::http,
            "probehost:probe/grants": super::probe::probehost::probe::grants,
            "probehost:probe/reports": super::probe::probehost::probe::reports,
            "probehost:probe/listings.listing": crate::sandbox::listing::Listing,
        },
    });
}

pub(super) mod routine {
    wasmtime::component::bindgen!({
        world: "routine-check",
        imports: { default: trappable },
        exports: { default: async },
        with: {
            "probehost:probe/clock": super::probe::probehost::probe::clock,
            "probehost:probe/log": super::probe::probehost::probe::log,
            "probehost:probe/routine-facts.findings": crate::sandbox::routine_check::Findings,
        },
    });
}
