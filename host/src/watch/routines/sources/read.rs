//! Reading one source.

use std::io::ErrorKind;

use chrono_tz::Tz;
use probehost_core::routines::Routine;

use super::settings::{Format, Place};
use super::{
    MAX_SIZE, RoutineSource, Sources, crontab, hermes, list, machine_cron, most_routines, noise,
    openclaw, systemd,
};
use crate::platform::input::{InputError, Source};
use crate::platform::process::HelperError;
use crate::platform::{Context, Environment, Home, Program, root};
use crate::store::Document;

const LINGER: &str = ". Without `loginctl enable-linger`, a user's timers stop at logout";

impl Sources<'_> {
    /// Its routines, or `None` if there is no such list.
    pub(crate) async fn read(
        self,
        source: &RoutineSource,
        warnings: &mut Vec<InputError>,
    ) -> Result<Option<Vec<Routine>>, InputError> {
        let context = self.context;
        let (zone, most) =
            (source.zone(&context.home, self.settings.timezone)?, most_routines(context));
        let mut routines = match &source.place {
            Place::Api(_) => self.answers.of(source, context)?,
            Place::Store if self.store.version_of(Document::Registered).is_none() => {
                return Ok(None);
            }
            Place::Store => {
                self.store.registered()?.iter().map(|(id, each)| each.routine(id)).collect()
            }
            &Place::Manager { user } => {
                let read = systemd::Manager { context, user, time_limit: source.time_limit }
                    .timers(zone)
                    .await;
                read.map_err(|error| {
                    let mut failure = source.failure(context, &error);
                    failure.message += if user { LINGER } else { "" };
                    failure
                })?
            }
            _ => match source.fetch(context).await? {
                Some(text) if text.is_blank() && source.may_be_deleted() => Vec::new(),
                // One more than the limit is read, to tell that there are too many.
                Some(text) => source.parse(context, &text, zone, most + 1, warnings).await?,
                None => return Ok(None),
            },
        };
        let label = source.label(context);
        if routines.len() > most {
            return Err(InputError::new(label, format!("it lists more than {most} routines")));
        }
        for routine in &mut routines {
            if let Some(line) = &routine.line {
                routine.defined_in = format!("{label}, line {}", line.number);
            } else if routine.defined_in.is_empty() {
                routine.defined_in.clone_from(&label);
            }
            routine.scrub(&context.secrets.redactor());
        }
        Ok(Some(routines))
    }
}

impl RoutineSource {
    /// It is one file among others, and deleting it is how its jobs are removed.
    pub(super) fn may_be_deleted(&self) -> bool {
        self.is_found && self.file().is_some() && self.format != Format::List
    }

    async fn parse(
        &self,
        context: &Context,
        text: &Source,
        zone: Tz,
        most: usize,
        warnings: &mut Vec<InputError>,
    ) -> Result<Vec<Routine>, InputError> {
        let error = |why| Err(InputError::new(self.label(context), why));
        match self.format {
            _ if text.is_blank() => error("it is empty"),
            Format::Crontab { system } => {
                let dialect = self.dialect.or_else(|| machine_cron::dialect_of(self, context));
                let rules = crontab::Rules { system, dialect: dialect.unwrap_or_default(), zone };
                let home = context
                    .home
                    .environment
                    .path("HOME")
                    .filter(|_| matches!(self.place, Place::OwnCrontab));
                let mut routines =
                    crontab::read(text.text(), rules, most, context.root.folder(), home.as_deref());
                if crontab::is_cut_short(text.text(), &routines) {
                    return error("it ends in the middle of a line");
                }
                machine_cron::mark_stock(self, context, &mut routines).await;
                Ok(routines)
            }
            Format::Hermes => text.json(|top| hermes::read(top, zone, most)),
            Format::OpenClaw => {
                let states = self.state_file().map(|file| context.root.read(file, MAX_SIZE));
                openclaw::read(text, states.transpose()?.flatten().as_ref(), zone, most)
            }
            _ => text.json(|top| list::read(top, zone, most, warnings)),
        }
    }

    /// For routines that name none.
    fn zone(&self, home: &Home, usual: Tz) -> Result<Tz, InputError> {
        let set = match (self.timezone, self.format, self.file()) {
            (None, Format::List, _) => Some(usual),
            (None, Format::Hermes, Some(jobs)) => hermes::zone(home, jobs)?,
            // Its zone is the machine's, whatever this shell's `TZ`.
            (None, Format::Systemd, _) => Some(Environment::default().machine_zone()),
            (own, ..) => own,
        };
        Ok(set.unwrap_or_else(|| home.environment.machine_zone()))
    }

    async fn fetch(&self, context: &Context) -> Result<Option<Source>, InputError> {
        let Place::Command(arguments) = &self.place else {
            return match self.file() {
                Some(file) => context.root.read(file, MAX_SIZE),
                None => Ok(self
                    .own_crontab_text(context)
                    .await?
                    .map(|text| Source::new(self.label(context), text))),
            };
        };
        let output =
            self.run(context, arguments).await.map_err(|error| self.failure(context, &error))?;
        let output = Source::new(self.label(context), output);
        let wrappers =
            if self.format == Format::List { &list::WRAPPERS[..] } else { &openclaw::WRAPPERS };
        let list = noise::list_in(output.text(), wrappers);
        Ok(Some(list.map_or(output, |list| Source::new(self.label(context), list.into()))))
    }

    /// `None` if the user has none, or the machine no `crontab` command.
    pub(super) async fn own_crontab_text(
        &self,
        context: &Context,
    ) -> Result<Option<Vec<u8>>, InputError> {
        match self.run(context, &["crontab".into(), "-l".into()]).await {
            Ok(text) => Ok(Some(text)),
            Err(HelperError::NotStarted(error)) if error.kind() == ErrorKind::NotFound => Ok(None),
            // The second is busybox's way of saying so.
            Err(HelperError::Failed { stderr, .. })
                if stderr.contains("no crontab") || stderr.contains("No such file") =>
            {
                Ok(None)
            }
            Err(error) => Err(self.failure(context, &error)),
        }
    }

    pub(super) async fn run(
        &self,
        context: &Context,
        arguments: &[String],
    ) -> Result<Vec<u8>, HelperError> {
        let arguments = Vec::from_iter(arguments.iter().map(String::as_str));
        context.output_of(Program { time_limit: self.time_limit, ..Program::new(&arguments) }).await
    }

    pub(super) fn failure(&self, context: &Context, error: &HelperError) -> InputError {
        InputError::new(self.label(context), format!("it {}", error.account(&context.secrets)))
    }

    /// Names it in messages. A command's arguments are left out, since they may hold a secret.
    pub(crate) fn label(&self, context: &Context) -> String {
        match &self.place {
            Place::File(path) => context.root.shown(root::resolve(path)),
            Place::Command(arguments) => format!("the command {}", arguments[0]),
            Place::OwnCrontab => "this user's crontab".into(),
            Place::Manager { user: false } => "systemd".into(),
            Place::Manager { user: true } => "this user's systemd".into(),
            Place::Api(api) => format!("the source {}", api.kind),
            Place::Store => "the host's register".into(),
        }
    }
}
