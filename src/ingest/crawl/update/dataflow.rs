//! A command's one [`Flow`], which serves each of its updates in turn.

use super::context::Context;
use super::flow::{FACT_BYTES, Flow};

/// To take facts back needs as much memory again, so they may fill only this part of the workspace.
const WORKSPACE_PARTS: usize = 16;

/// Each worker has its own. It is built when the first update of a crawl needs it.
pub(crate) struct Dataflow {
    flow: Option<Flow>,
    is_reused: bool,
}

impl Dataflow {
    /// Frees its memory as soon as the joins are done.
    pub fn for_one_update() -> Self {
        Self { flow: None, is_reused: false }
    }

    /// For the updates of one store under one config.
    pub fn for_many_updates() -> Self {
        Self { flow: None, is_reused: true }
    }

    /// A flow that holds no facts.
    pub(super) fn take(&mut self, context: &Context) -> Flow {
        let workspace = context.worker.memory.workspace();
        let most_retracted = if self.is_reused { workspace / WORKSPACE_PARTS / FACT_BYTES } else { 0 };
        self.flow.take().unwrap_or_else(|| Flow::new(context.families.template_pages, most_retracted))
    }

    /// Keeps the flow for the next update, unless this one was too large to take back.
    pub(super) fn give_back(&mut self, context: &Context, flow: Flow) {
        if self.is_reused && !context.is_over() {
            self.flow = flow.emptied();
        }
    }

    /// How often the flow has run since it was built.
    #[cfg(test)]
    pub fn rounds(&self) -> u64 {
        self.flow.as_ref().map_or(0, Flow::rounds)
    }
}
