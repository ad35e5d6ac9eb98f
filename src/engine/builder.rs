//! Sets up and opens an engine.

use super::api::{Action, Authorizer};
use super::calls::Calls;
use super::commit::CommitLoop;
use super::ledger::Ledger;
use super::node::{Desk, ErrorHandler, HandlerMaker, IdleHook, Next, Ran, Workshop, Wrapper, count_devices, maker};
use super::snapshot::Readers;
use super::task::Known;
use super::watchers::Watchers;
use super::{Engine, Keeper, Shared, Task, liveness};
use crate::config::Config;
use crate::model::head::Head;
use crate::model::node::{DEFAULT_LEASE, Node, Offer, SHORTEST_LEASE};
use crate::model::{Caller, Error, Limits, NodeId, Result, Span, Timestamp, bounds};
use crate::runner::{Context, Devices, Echo, States, Supervisor};
use crate::store::driver::Access;
use crate::store::{self, Location, Store};
use std::any::{Any, TypeId};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fmt::Display, sync::Arc, time::Duration};

/// The settings of an engine that is yet to be opened.
#[must_use]
pub struct Builder {
    location: Location,
    files: Option<String>,
    tasks: Vec<Task>,
    config: Config,
    limits: Option<Limits>,
    slots: Option<usize>,
    lease: Duration,
    devices: Devices,
    takes_declared: bool,
    takes_detached: bool,
    echo: Option<Arc<Echo>>,
    states: States,
    error_handler: Option<HandlerMaker>,
    wrapper: Option<Wrapper>,
    idle_hook: Option<IdleHook>,
    authorizer: Option<Authorizer>,
}

impl Builder {
    pub(super) fn new(location: Location) -> Self {
        Self {
            location,
            files: None,
            tasks: Vec::new(),
            config: Config::default(),
            limits: None,
            slots: None,
            lease: DEFAULT_LEASE,
            devices: Devices::new(),
            takes_declared: true,
            takes_detached: false,
            echo: None,
            states: States::new(),
            error_handler: None,
            wrapper: None,
            idle_hook: None,
            authorizer: None,
        }
    }

    /// Declares a task. The engine takes its jobs, if it has the means to run them.
    pub fn task(mut self, task: Task) -> Self {
        self.tasks.push(task);
        self
    }

    /// Declares the tasks, limits and schedules of a configuration file.
    /// An entry without a command configures the Rust handler of the same name, and its settings win.
    pub fn config(mut self, config: Config) -> Self {
        self.config = config;
        self
    }

    /// Limits the jobs of the whole store, over all nodes.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = Some(limits);
        self
    }

    /// How many attempts run at once. The default is the number of cores; with zero, the engine only submits and reads.
    pub fn slots(mut self, slots: usize) -> Self {
        self.slots = Some(slots);
        self
    }

    /// How long this node may be silent before others take over its items. The default is 10 s.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.lease = lease;
        self
    }

    /// Gives this node a pool of devices, such as `gpu` with `0` and `1`, for jobs that [need](crate::Policy::needs) some.
    pub fn resource(mut self, pool: &str, devices: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.devices.entry(pool.into()).or_default().extend(devices.into_iter().map(Into::into));
        self
    }

    /// Keeps large results in a folder or under an `s3://` URL that all nodes share.
    pub fn files(mut self, place: &str) -> Self {
        self.files = Some(place.into());
        self
    }

    /// Also takes typed-in commands that were detached, as `towpath work` does.
    pub fn take_detached(mut self) -> Self {
        self.takes_detached = true;
        self
    }

    /// Runs only the foreground jobs that it submits or resumes. Their output is copied to any `echo` as it comes.
    #[cfg(feature = "cli")]
    pub(crate) fn foreground_only(mut self, echo: Option<Arc<Echo>>) -> Self {
        (self.takes_declared, self.echo) = (false, echo);
        self
    }

    /// Shares a value with all handlers, which find it by its type with [`Context::state`].
    pub fn state<T: Any + Send + Sync>(mut self, value: T) -> Self {
        self.states.insert(TypeId::of::<T>(), Arc::new(value));
        self
    }

    /// Sets the error handler for jobs whose task has none. See [`Task::error_handler`].
    pub fn error_handler<H: ErrorHandler, E: Display>(
        mut self,
        make: impl Fn(&str) -> Result<H, E> + Send + Sync + 'static,
    ) -> Self {
        self.error_handler = Some(maker(make));
        self
    }

    /// Runs `wrapper` around every attempt, on the thread that runs the attempt.
    ///
    /// ```
    /// # let builder = towpath::Engine::builder("jobs.db");
    /// let builder = builder.wrap(|context, next| {
    ///     let ran = next.run();
    ///     eprintln!("job {} failed: {}", context.job(), ran.failure().is_some());
    ///     ran
    /// });
    /// ```
    pub fn wrap(mut self, wrapper: impl Fn(&Context, Next<'_>) -> Ran + Send + Sync + 'static) -> Self {
        self.wrapper = Some(Box::new(wrapper));
        self
    }

    /// Calls `hook` each time this node has run out of work, and found none for half a second.
    pub fn on_idle<F: Future<Output = ()> + Send + 'static>(
        mut self,
        hook: impl Fn(Engine) -> F + Send + Sync + 'static,
    ) -> Self {
        self.idle_hook = Some(Arc::new(move |engine| Box::pin(hook(engine))));
        self
    }

    /// Asks `allows` about every submission, read and change, on top of the rule that owners reach only their own jobs.
    pub fn authorize(mut self, allows: impl Fn(&Caller, &Action<'_>) -> bool + Send + Sync + 'static) -> Self {
        self.authorizer = Some(Box::new(allows));
        self
    }

    /// Opens the store, creating it if need be, and starts work. It must be called within a tokio runtime.
    pub async fn open(self) -> Result<Engine> {
        let runtime = tokio::runtime::Handle::try_current().map_err(|error| Error::failed(error.to_string()))?;
        let watches_schedules = self.takes_declared && (self.slots != Some(0) || self.takes_detached);
        let starting = runtime.clone().spawn_blocking(move || self.start(runtime));
        let (engine, first_turn) = starting.await.map_err(|error| Error::failed(error.to_string()))??;
        if let Some((declared, works)) = first_turn {
            let shared = engine.shared.clone();
            let announce = move |ledger: &mut Ledger| {
                ledger.edits += 1;
                declared.enter(&shared, &mut ledger.head)?;
                works.then(|| ledger.join());
                ledger.take_over_lost_nodes()
            };
            engine.call(announce).await?;
        }
        if watches_schedules {
            engine.watch_schedules()?;
        }
        Ok(engine)
    }

    /// Also gives what the first turn must do, if the store needs one: declare, and perhaps join as a working node.
    fn start(mut self, runtime: tokio::runtime::Handle) -> Result<(Engine, Option<(Declared, bool)>)> {
        let slots = self.slots.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        self.check(slots)?;
        let tasks = self.gather_tasks()?;
        let runs = tasks.iter().filter(|(_, task)| self.takes_declared && task.runnable.is_some());
        let offer = Offer {
            slots: slots as u32,
            tasks: runs.map(|(name, _)| name.clone()).collect(),
            takes_detached: self.takes_detached,
            devices: count_devices([&self.devices]),
        };
        let works = slots > 0 && (offer.takes_detached || !offer.tasks.is_empty());
        let applicant = (slots > 0).then(|| applicant(offer, self.lease));

        let database = store::open(&self.location, self.files.as_deref())?;
        if works {
            database.files().check()?;
        }
        let mut ledger = Ledger::new(Store::new(database.connect()?), applicant);
        ledger.begin(Access::Read)?;
        ledger.commit()?;

        let (calls, has_news_hint) = (Arc::<Calls>::default(), Arc::<AtomicBool>::default());
        let (bell, hint) = (calls.clone(), has_news_hint.clone());
        database.listen(Box::new(move || {
            hint.store(true, Ordering::SeqCst);
            bell.ring();
        }));
        let workshop = (slots > 0).then(|| Supervisor::start(slots)).transpose()?.map(|supervisor| Workshop {
            desk: Desk::new(slots, self.devices, calls.clone()),
            supervisor,
            judges: Default::default(),
            error_handler: self.error_handler,
            wrapper: self.wrapper,
            idle_hook: self.idle_hook,
            states: self.states,
            echo: self.echo,
            must_renew: AtomicBool::new(false),
        });
        let shared = Arc::new(Shared {
            location: self.location,
            readers: Readers::new(database.clone()),
            database,
            runtime,
            calls,
            watchers: Arc::new(Watchers::new()),
            tasks,
            schedules: self.config.schedules.iter().cloned().map(Arc::new).collect(),
            authorizer: self.authorizer,
            workshop: workshop.map(Arc::new),
            has_news_hint,
            commit_times: Default::default(),
            commit_loop: Default::default(),
        });

        let declared = Declared::new(self.limits, &self.config);
        let mut head = ledger.head.clone();
        declared.enter(&shared, &mut head)?;
        let needs_turn = works || head != ledger.head || ledger.lost_nodes(Timestamp::default()).next().is_some();
        let commit_loop = CommitLoop::new(shared.clone(), ledger);
        let thread = std::thread::Builder::new().name("towpath-commit".into()).spawn(move || commit_loop.run());
        *shared.commit_loop.lock() =
            Some(thread.map_err(|error| Error::failed(format!("cannot start a thread: {error}")))?);
        let engine = Engine { _keeper: Some(Arc::new(Keeper(shared.clone()))), ..Engine::within(&shared) };
        Ok((engine, needs_turn.then_some((declared, works))))
    }

    fn check(&self, slots: usize) -> Result<()> {
        bounds::check_count("slots", slots, bounds::SLOTS)?;
        if self.lease < SHORTEST_LEASE {
            return Err(Error::invalid(format!("the lease must be at least {}", Span(SHORTEST_LEASE))));
        }
        for (pool, names) in &self.devices {
            names.iter().chain([pool]).try_for_each(|name| bounds::check_name("the resource name", name))?;
            if names.iter().collect::<BTreeSet<_>>().len() < names.len() {
                return Err(Error::invalid(format!("the resource {pool:?} lists a device twice")));
            }
        }
        self.limits.map_or(Ok(()), Limits::check)
    }

    fn gather_tasks(&mut self) -> Result<BTreeMap<Arc<str>, Known>> {
        for entry in &self.config.tasks {
            match self.tasks.iter_mut().find(|task| task.declaration.name == entry.name && entry.command.is_none()) {
                Some(task) => task.configure(entry),
                None => self.tasks.push(Task::from(entry.clone())),
            }
        }
        let mut tasks = BTreeMap::new();
        for task in self.tasks.drain(..) {
            let name = task.declaration.name.clone();
            task.declaration.check()?;
            if tasks.insert(name.clone(), task.into_known()).is_some() {
                return Err(Error::invalid(format!("the task {name:?} is declared twice")));
            }
        }
        Ok(tasks)
    }
}

fn applicant(offer: Offer, lease: Duration) -> Node {
    let (id, never, process) = (NodeId(0), Timestamp::default(), liveness::this_process());
    Node {
        id,
        process,
        offer,
        attends: Vec::new(),
        lease: lease.into(),
        heartbeat: never,
        expires: never,
        leases: Default::default(),
        feeds: Vec::new(),
    }
}

/// The limits for the whole store that this process states, and where from.
struct Declared {
    source: String,
    limits: Option<Limits>,
}

impl Declared {
    fn new(limits: Option<Limits>, config: &Config) -> Self {
        let file = config.path().filter(|_| limits.is_none()).map(|path| path.to_path_buf());
        let source = file.or_else(|| std::env::current_exe().ok()).unwrap_or_default();
        Self { source: source.to_string_lossy().into(), limits: limits.or(config.limits) }
    }

    fn enter(&self, shared: &Shared, head: &mut Head) -> Result<()> {
        // A task that is only submitted to leaves the limits to those that run it, unless it states some.
        let states = |task: &&Known| {
            task.runnable.is_some() || task.declaration.limits != Limits::default() || task.declaration.rate.is_some()
        };
        head.declare(&self.source, self.limits, shared.tasks.values().filter(states).map(|task| &*task.declaration))
    }
}
