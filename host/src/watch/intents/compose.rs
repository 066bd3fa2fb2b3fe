//! What the scan says about a request.

use probehost_core::alerts::{SLACK, Text};
use probehost_core::intents::{Created, Request, Wish};

use super::act::IntentScan;
use crate::platform::input::InputError;

impl IntentScan<'_> {
    pub(super) fn announcement(
        &self,
        request: &Request,
        created: &Created,
        schedule: &str,
    ) -> Text {
        let is_direct = self.is_direct(request);
        let opening = match is_direct {
            true => self.to_requester(request).plain("The routine that you asked for here"),
            false => self.about(request).plain(" asked for a routine that"),
        };
        let text = opening
            .plain(" had not been set up, so I have created it: ")
            .strong(&created.name)
            .plain(format!(" will run {schedule}."));
        let command = self.sources.context.command(&format!("reply \"stop {}\"", created.id));
        if !is_direct {
            let text = text.plain(" To cancel it, run ").code(&command).plain(".");
            let reply = Text::default().plain(" Or reply ").code(&format!("stop {}", created.name));
            return if self.audience.can_reply { text.in_slack(reply.plain(".")) } else { text };
        }
        match self.audience.can_reply && request.requester.is_some() {
            true => text.plain(" Reply ").code("stop").plain(" to cancel it."),
            false => text.plain(" To cancel it, ask an admin to run ").code(&command).plain("."),
        }
    }

    pub(super) fn inquiry(&self, request: &Request) -> Text {
        let question = request.wish.question();
        match self.is_direct(request) {
            true => self
                .to_requester(request)
                .plain("I can set up the routine that you asked for here, ")
                .plain(format!("and need one more detail. {question}")),
            false => self
                .about(request)
                .plain(format!(" asked for a routine (\"{}\"), ", request.wish.task))
                .plain(format!("and a detail is missing. {question} "))
                .plain("They can answer in that conversation."),
        }
    }

    /// For the admins.
    pub(super) fn failure(&self, request: &Request, error: &InputError) -> Text {
        let Wish { task, when, .. } = &request.wish;
        let schedule = when.cron().map(|cron| format!("Its schedule would be {cron}. "));
        self.about(request)
            .plain(format!(" asked for a routine that does not exist: \"{task}\". "))
            .plain(format!("I could not create it, and have told them nothing. {error}. "))
            .plain(schedule.unwrap_or_default())
            .mentions(self.audience.admins)
    }

    fn to_requester(&self, request: &Request) -> Text {
        Text::default().mentions(&request.requester)
    }

    fn about(&self, request: &Request) -> Text {
        let who = request
            .requester
            .as_ref()
            .map_or("someone".into(), |user| format!("Slack member {}", user.as_str()));
        Text::default().plain(format!("ℹ️ In the conversation {}, {who}", request.label))
    }

    fn is_direct(&self, request: &Request) -> bool {
        request.in_slack && self.has_slack()
    }

    pub(super) fn has_slack(&self) -> bool {
        self.audience.routes.iter().any(|route| route.name == SLACK)
    }
}
