//! The differential dataflow that does an update's joins.
//!
//! ```text
//! routes ─ reduce ─┐
//! links ─────────── join ─┬─────────► links that go on, to a redirect's target, a document, or back to their source
//!                         └ reduce ─► regions that a page enters or leaves
//! versions ─ reduce ────────────────► pages that are only copies
//! blocks ─ reduce ─┬────────────────► blocks that become templates, or stop being one
//! uses ──────────── join ───────────► the templates among a shard's blocks
//! ```
//!
//! The rules are stated for facts that hold at one time, and differential dataflow works out what a change gives and
//! what it takes back. The whole crawl would not fit, so it is fed only the changes, and the stored rows that they meet.
//! Those enter one tick earlier, and what follows from them alone is dropped, since the store has it already.
//! After an update all that was fed is retracted, so the next one finds the dataflow empty.
//!
//! Each worker runs the dataflow on the subjects of its own shards, where their stored rows are. Rows pass between
//! workers through an [`Outbox`](super::outbox::Outbox), because timely's own channels keep to no memory budget.

use crate::ingest::crawl::links::{AT_DOCUMENT, MOST_REDIRECTS, RETURNED};
use crate::ingest::crawl::page::NEIGHBOUR;
use crate::ingest::crawl::votes::Votes;
use crate::store::codec::hash;
use differential_dataflow::VecCollection;
use differential_dataflow::input::{Input as _, InputSession};
use differential_dataflow::operators::arrange::arrangement::arrange_core;
use differential_dataflow::operators::arrange::{Arranged, TraceAgent};
use differential_dataflow::trace::implementations::{ValBatcher, ValBuilder, ValSpine};
use std::cell::RefCell;
use std::rc::Rc;
use std::time::Instant;
use timely::communication::Allocator;
use timely::dataflow::ProbeHandle;
use timely::dataflow::channels::pact::Pipeline;

/// About what a fact takes in the dataflow, with what follows from it.
pub(super) const FACT_BYTES: usize = 200;
/// How many records of an index are merged in one step, when there is nothing else to do.
const IDLE_MERGE_EFFORT: isize = 1 << 16;

/// Something that a link says, by its hash: one of its words, or the key of the page that it stands on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Name {
    pub is_neighbour: bool,
    hash: u64,
}

impl Name {
    pub fn of(spelling: &[u8]) -> Self {
        match spelling {
            [NEIGHBOUR, key @ ..] => Self::neighbour(hash(key)),
            word => Self { is_neighbour: false, hash: hash(word) },
        }
    }

    pub fn neighbour(page: u64) -> Self {
        Self { is_neighbour: true, hash: page }
    }
}

/// What holds of a subject, which is the hash of an address, of a page's text or of a block.
///
/// One type serves all collections, since each other one would compile differential's operators once more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fact {
    /// The address holds a page.
    Page,
    /// The address leads on to another.
    Redirect(u64),
    /// The address is the URL of a document with another key.
    Document(u64),
    /// Links that reach the address at this stage of their way say the name.
    Link { stage: u8, name: Name },
    /// Links that reach the page, by any way, say the name.
    Arrived(Name),
    /// The page is in the region of the name.
    Member(Name),
    /// The text or the block stands on as many pages as it has votes.
    OnPages,
    /// As many of the text's pages as it has votes are copies of the first.
    Copies,
    /// The block is a template.
    Template,
    /// A page of the shard has the block.
    UsedIn(u16),
    /// A page of the shard has the block, which is a template.
    TemplateIn(u16),
}

/// A change in the votes of a fact that follows from others.
pub(super) struct Consequence {
    pub subject: u64,
    pub fact: Fact,
    pub votes: Votes,
}

/// Stored rows enter at even times, and changes at odd ones.
type Time = u64;
type Facts<'scope> = VecCollection<'scope, Time, (u64, Fact), Votes>;
type Trace = ValSpine<u64, Fact, Time, Votes>;
type Index<'scope> = Arranged<'scope, TraceAgent<Trace>>;
/// Adds what follows from all facts about one subject.
type Rule = Box<dyn Fn(u64, &[(&Fact, Votes)], &mut Vec<(Fact, Votes)>)>;
/// What follows from a pair of facts about one subject.
type PairRule = fn(u64, Fact, Fact) -> [Option<(u64, Fact)>; 2];

pub(super) struct Input {
    session: InputSession<Time, (u64, Fact), Votes>,
    /// What must be retracted after the update. It stops growing once it is longer than `most_retracted`.
    fed: Vec<((u64, Fact), Votes)>,
    most_retracted: usize,
}

impl Input {
    /// A stored row must be fed only once in an update, and no later than the first change that it bears on.
    pub fn stored(&mut self, subject: u64, fact: Fact, votes: Votes) {
        self.feed((subject, fact), *self.session.time(), votes);
    }

    pub fn change(&mut self, subject: u64, fact: Fact, votes: Votes) {
        self.feed((subject, fact), self.session.time() + 1, votes);
    }

    fn feed(&mut self, fact: (u64, Fact), time: Time, votes: Votes) {
        self.session.update_at(fact, time, votes);
        if self.fed.len() <= self.most_retracted {
            self.fed.push((fact, votes));
        }
    }
}

pub(super) struct Flow {
    pub routes: Input,
    pub links: Input,
    pub versions: Input,
    pub blocks: Input,
    pub uses: Input,
    probe: ProbeHandle<Time>,
    consequences: Rc<RefCell<Vec<Consequence>>>,
    timely: timely::worker::Worker,
}

impl Flow {
    /// It can be [emptied](Self::emptied) of up to `most_retracted` facts.
    pub fn new(template_pages: i64, most_retracted: usize) -> Self {
        let mut config = timely::WorkerConfig::default();
        // A fact and its retraction free their memory only when their batches are merged.
        let effort = (most_retracted > 0).then_some(IDLE_MERGE_EFFORT);
        differential_dataflow::configure(&mut config, &differential_dataflow::Config { idle_merge_effort: effort });
        // Without a clock, timely does not say when it is idle.
        let clock = Some(Instant::now());
        let mut timely = timely::worker::Worker::new(config, Allocator::Thread(Default::default()), clock);
        let consequences = Rc::new(RefCell::new(Vec::new()));
        let sink = Rc::clone(&consequences);
        let (inputs, probe) = timely.dataflow::<Time, _, _>(|scope| {
            let (route_input, routes) = scope.new_collection();
            let (link_input, links) = scope.new_collection();
            let (version_input, versions) = scope.new_collection();
            let (block_input, blocks) = scope.new_collection();
            let (use_input, uses) = scope.new_collection();

            let routes = reduce(routes, Box::new(prefer_documents));
            let followed = join(index(links), routes, follow_route);
            let arrived = followed.clone().filter(|(_, fact)| matches!(fact, Fact::Arrived(_)));
            let onward = followed.filter(|(_, fact)| matches!(fact, Fact::Link { .. }));
            let members = reduce(arrived, Box::new(find_members));
            let copies = reduce(versions, Box::new(count_copies));
            let templates = reduce(
                blocks,
                Box::new(move |_, facts, follows| {
                    if facts[0].1.count >= template_pages {
                        follows.push((Fact::Template, Votes::times(1)));
                    }
                }),
            );
            let used_templates = join(index(uses), templates.clone(), tell_shard);

            let all = onward.concatenate([listed(members), listed(copies), listed(templates), used_templates]);
            let collected = all.inspect(move |&((subject, fact), time, votes)| {
                if time % 2 == 1 {
                    sink.borrow_mut().push(Consequence { subject, fact, votes });
                }
            });
            ([route_input, link_input, version_input, block_input, use_input], collected.probe().0)
        });
        let [routes, links, versions, blocks, uses] =
            inputs.map(|session| Input { session, fed: Vec::new(), most_retracted });
        Self { routes, links, versions, blocks, uses, probe, consequences, timely }
    }

    /// What follows from the changes since the last call.
    pub fn settle(&mut self) -> Vec<Consequence> {
        let next = self.routes.session.time() + 2;
        for input in self.inputs() {
            input.session.advance_to(next);
            input.session.flush();
        }
        while self.probe.less_than(&next) {
            self.timely.step();
        }
        self.consequences.take()
    }

    /// Retracts all that was fed, which must have settled. None if that was too much.
    pub fn emptied(mut self) -> Option<Self> {
        let fed: usize = self.inputs().iter().map(|input| input.fed.len()).sum();
        if fed > self.routes.most_retracted {
            return None;
        }
        for input in self.inputs() {
            for (fact, votes) in std::mem::take(&mut input.fed) {
                // The time is even, so what follows from this is dropped.
                input.session.update(fact, votes.negated());
            }
        }
        self.settle();
        while self.timely.activations().borrow().empty_for().is_some() {
            self.timely.step();
        }
        Some(self)
    }

    #[cfg(test)]
    pub fn rounds(&self) -> u64 {
        self.routes.session.time() / 2
    }

    fn inputs(&mut self) -> [&mut Input; 5] {
        [&mut self.routes, &mut self.links, &mut self.versions, &mut self.blocks, &mut self.uses]
    }
}

/// Documents that have an address as their URL keep its links from a redirect.
fn prefer_documents(_: u64, routes: &[(&Fact, Votes)], follows: &mut Vec<(Fact, Votes)>) {
    let has_document = routes.iter().any(|(route, _)| matches!(route, Fact::Document(_)));
    for &(&route, votes) in routes {
        if !(has_document && matches!(route, Fact::Redirect(_))) {
            follows.push((route, votes));
        }
    }
}

fn follow_route(address: u64, link: Fact, route: Fact) -> [Option<(u64, Fact)>; 2] {
    let Fact::Link { stage, name } = link else { return [None; 2] };
    let stage = usize::from(stage);
    let link_to = |target: u64, stage: usize, name: Name| Some((target, Fact::Link { stage: stage as u8, name }));
    match route {
        Fact::Page if name.is_neighbour && name.hash != address && stage < RETURNED => {
            [Some((address, Fact::Arrived(name))), link_to(name.hash, RETURNED, Name::neighbour(address))]
        }
        Fact::Page => [Some((address, Fact::Arrived(name))), None],
        Fact::Redirect(target) if stage < MOST_REDIRECTS => [link_to(target, stage + 1, name), None],
        Fact::Document(document) if stage <= MOST_REDIRECTS => [link_to(document, AT_DOCUMENT, name), None],
        _ => [None; 2],
    }
}

/// What only a page's own links say of it makes no region.
fn find_members(page: u64, arrivals: &[(&Fact, Votes)], follows: &mut Vec<(Fact, Votes)>) {
    for &(arrival, votes) in arrivals {
        let &Fact::Arrived(name) = arrival else { continue };
        let is_own = if name.is_neighbour { name.hash == page } else { votes.are_all_from(page) };
        if !is_own {
            follows.push((Fact::Member(name), Votes::times(1)));
        }
    }
}

fn count_copies(_: u64, facts: &[(&Fact, Votes)], follows: &mut Vec<(Fact, Votes)>) {
    let pages = facts[0].1.count;
    if pages > 1 {
        follows.push((Fact::Copies, Votes::times(pages - 1)));
    }
}

fn tell_shard(block: u64, used: Fact, _template: Fact) -> [Option<(u64, Fact)>; 2] {
    let Fact::UsedIn(shard) = used else { return [None; 2] };
    [Some((block, Fact::TemplateIn(shard))), None]
}

// Each operator is named in one place, with rules that are not generic, so that it is compiled once.

fn index(facts: Facts<'_>) -> Index<'_> {
    arrange_core::<_, _, _, Trace>(facts.inner, Pipeline, "Index", ValBatcher::new)
}

fn listed(index: Index<'_>) -> Facts<'_> {
    index.as_collection(|&subject, &fact| (subject, fact))
}

fn reduce(facts: Facts<'_>, rule: Rule) -> Index<'_> {
    index(facts).reduce_abelian::<_, ValBuilder<u64, Fact, Time, Votes>, Trace, _, _>(
        "Reduce",
        move |&subject, facts, follows| rule(subject, facts, follows),
        |batch, &subject, changes| {
            batch.clear();
            batch.extend(changes.drain(..).map(|(fact, time, votes)| ((subject, fact), time, votes)));
        },
    )
}

fn join<'scope>(left: Index<'scope>, right: Index<'scope>, rule: PairRule) -> Facts<'scope> {
    left.join_core(right, move |&subject, &left, &right| rule(subject, left, right).into_iter().flatten())
}
