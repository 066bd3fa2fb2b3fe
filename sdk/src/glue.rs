//! The generated bindings, and the adapters between them and the SDK's traits.
#![allow(missing_docs, unreachable_pub)]

use std::marker::PhantomData;

use self::about::exports::probehost::probe::metadata;
use self::probe::exports::probehost::probe::integration;
use self::probe::probehost::probe::{grants, reports};
use self::routine::exports::probehost::probe::routines;
use self::source::exports::probehost::probe::source as lister;
use crate::routine::RoutineCheck;
use crate::source::Source;
use crate::{About, Check, Probe, Settings};

/// The standard library's own copy of it grows the memory at once, which is a call to the kernel.
#[cfg(all(target_arch = "wasm32", feature = "initial-heap"))]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

// One crate cannot generate the same export twice, so the three worlds are bound in four parts.
pub mod about {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package probehost:sdk; world about { export probehost:probe/metadata@1.0.0; }",
        world: "probehost:sdk/about",
        generate_all,
        pub_export_macro: true,
        export_macro_name: "export_about_world",
    });
}

pub mod probe {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package probehost:sdk; world probe {
            import probehost:probe/log@1.0.0;
            import probehost:probe/key@1.0.0;
            import probehost:probe/memo@1.0.0;
            import probehost:probe/http@1.0.0;
            export probehost:probe/integration@1.0.0;
        }",
        world: "probehost:sdk/probe",
        generate_all,
        pub_export_macro: true,
        export_macro_name: "export_probe_world",
    });
}

pub mod routine {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package probehost:sdk; world routine { export probehost:probe/routines@1.0.0; }",
        world: "probehost:sdk/routine",
        generate_all,
        pub_export_macro: true,
        export_macro_name: "export_routine_world",
    });
}

pub mod source {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package probehost:sdk; world source { export probehost:probe/source@1.0.0; }",
        world: "probehost:sdk/source",
        with: {
            "probehost:probe/clock@1.0.0": super::probe::probehost::probe::clock,
            "probehost:probe/grants@1.0.0": super::probe::probehost::probe::grants,
            "probehost:probe/reports@1.0.0": super::probe::probehost::probe::reports,
        },
        generate_all,
        pub_export_macro: true,
        export_macro_name: "export_source_world",
    });
}

/// Makes the crate a component that exports this [`Source`].
#[macro_export]
macro_rules! export_source {
    ($source:ty) => {
        $crate::export_world!(ExportedSource<$source>, source::export_source_world);
    };
}

/// Makes the crate a component that exports this [`Probe`].
#[macro_export]
macro_rules! export_probe {
    ($probe:ty) => {
        $crate::export_world!(ExportedProbe<$probe>, probe::export_probe_world);
    };
}

/// Makes the crate a component that exports this [`RoutineCheck`].
#[macro_export]
macro_rules! export_routine_check {
    ($check:ty) => {
        $crate::export_world!(ExportedCheck<$check>, routine::export_routine_world);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! export_world {
    ($adapter:ident<$guest:ty>, $world:ident::$export:ident) => {
        const _: () = {
            type Exported = $crate::glue::$adapter<$guest>;
            #[cfg(target_arch = "wasm32")]
    $crate::glue::about::export_about_world!(Exported with_types_in $crate::glue::about);
            #[cfg(target_arch = "wasm32")]
    $crate::glue::$world::$export!(Exported with_types_in $crate::glue::$world);
            // A native build exports nothing, and would otherwise call the guest dead code.
            let _ = Exported::ABOUT;
        };
    };
}

impl From<About> for metadata::Description {
    fn from(about: About) -> Self {
        Self {
            id: about.id.into(),
            name: about.name.into(),
            version: about.version.into(),
            icon: about.icon.map(Into::into),
            default_secret: about.secret.map(Into::into),
        }
    }
}

impl From<crate::Finding> for reports::Finding {
    fn from(found: crate::Finding) -> Self {
        let crate::Finding { status, cause, passing, detail, observation, remedy } = found;
        Self { status, cause, passing, detail, observation, remedy }
    }
}

pub struct ExportedProbe<P>(PhantomData<P>);

impl<P: Probe> ExportedProbe<P> {
    pub const ABOUT: About = P::ABOUT;
}

impl<P: Probe> metadata::Guest for ExportedProbe<P> {
    fn describe() -> metadata::Description {
        Self::ABOUT.into()
    }
}

impl<P: Probe> integration::Guest for ExportedProbe<P> {
    fn ask(settings: String, grant: &grants::Grant) -> Result<(), String> {
        P::grant(&Settings::parse(&settings)).map(|wanted| wanted.tell(grant))
    }

    fn check(settings: String, report: &reports::Report) {
        let check = Check::run::<P>(&settings);
        for (layer, found) in check.findings {
            report.layer(layer, &found.into());
        }
        check.capabilities.iter().for_each(|name| report.capability(name));
        if let Some(at) = check.expiry {
            report.expires(at);
        }
        if let Some((remaining, limit, unit)) = check.balance {
            report.balance(remaining, limit, &unit);
        }
    }
}

pub struct ExportedSource<S>(PhantomData<S>);

impl<S: Source> ExportedSource<S> {
    pub const ABOUT: About = S::ABOUT;
}

impl<S: Source> metadata::Guest for ExportedSource<S> {
    fn describe() -> metadata::Description {
        Self::ABOUT.into()
    }
}

impl<S: Source> lister::Guest for ExportedSource<S> {
    fn ask(settings: String, grant: &grants::Grant) -> Result<(), String> {
        S::grant(&Settings::parse(&settings)).map(|wanted| wanted.tell(grant))
    }

    fn list(settings: String, listing: &lister::Listing) -> Result<(), reports::Finding> {
        S::list(&Settings::parse(&settings))?.iter().for_each(|job| listing.add(job));
        Ok(())
    }
}

pub struct ExportedCheck<C>(PhantomData<C>);

impl<C: RoutineCheck> ExportedCheck<C> {
    pub const ABOUT: About = C::ABOUT;
}

impl<C: RoutineCheck> metadata::Guest for ExportedCheck<C> {
    fn describe() -> metadata::Description {
        Self::ABOUT.into()
    }
}

impl<C: RoutineCheck> routines::Guest for ExportedCheck<C> {
    fn check(batch: Vec<routines::Routine>, findings: &routines::Findings) {
        for (index, routine) in (0..).zip(&batch) {
            C::check(routine).iter().for_each(|finding| findings.add(index, finding));
        }
    }
}

/// The real host. `fake::imports` has the same items for native builds.
#[cfg(target_arch = "wasm32")]
pub(crate) mod imports {
    pub(crate) use super::probe::probehost::probe::clock::now;
    pub(crate) use super::probe::probehost::probe::http::Response;
    use super::probe::probehost::probe::http::{self, Error};
    pub(crate) use super::probe::probehost::probe::key::{is_attached, matched_prefix};
    pub(crate) use super::probe::probehost::probe::log::write as log;
    pub(crate) use super::probe::probehost::probe::memo::{get as memo, set as set_memo};

    pub(crate) fn send(
        method: &str,
        path: &str,
        headers: &[(String, String)],
        body: &[u8],
        stops_at_redirect: bool,
    ) -> Result<Response, Error> {
        let request = http::Request::new(method, path);
        headers.iter().for_each(|(name, value)| request.header(name, value));
        if !body.is_empty() {
            request.body(body);
        }
        if stops_at_redirect {
            request.stop_at_redirect();
        }
        http::send(request)
    }
}
