//! A network between nodes and PostgreSQL that fails when told to.

use bstr::ByteSlice;
use parking_lot::Mutex;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::thread;

pub struct Wire {
    pub port: u16,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    links: Mutex<Vec<Weak<Link>>>,
    down: AtomicBool,
    drops_notices: AtomicBool,
    spoils_begin: AtomicBool,
    commits_to_lose: AtomicUsize,
}

struct Link {
    client: TcpStream,
    server: TcpStream,
    silent: AtomicBool,
}

impl Wire {
    /// Listens on loopback, and relays to `server_port` there.
    pub fn to(server_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let wire = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = Arc::downgrade(&wire.state);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(state) = state.upgrade() else { return };
                if !state.down.load(SeqCst)
                    && let Ok(server) = TcpStream::connect(("127.0.0.1", server_port))
                {
                    state.join(Link { client, server, silent: AtomicBool::new(false) });
                }
            }
        });
        wire
    }

    /// The option that makes a command reach `store` over this wire.
    pub fn option(&self, store: &str) -> String {
        format!("--store postgres://towpath@127.0.0.1:{}/{}", self.port, store.rsplit('/').next().unwrap())
    }

    /// Closes every connection.
    pub fn cut(&self) {
        self.links().iter().for_each(|link| link.close());
    }

    /// Makes every present connection drop all that is sent over it, while both ends believe it to be open.
    pub fn silence(&self) {
        self.links().iter().for_each(|link| link.silent.store(true, SeqCst));
    }

    /// While it is down, no new connection gets through either.
    pub fn set_down(&self, down: bool) {
        self.state.down.store(down, SeqCst);
        if down {
            self.cut();
        }
    }

    /// Closes the connection in place of each of the next answers that say a commit was kept.
    pub fn lose_commit_answers(&self, count: usize) {
        self.state.commits_to_lose.store(count, SeqCst);
    }

    /// Makes each connection fall silent once it has begun to listen.
    pub fn drop_notices(&self) {
        self.state.drops_notices.store(true, SeqCst);
    }

    /// Garbles the next BEGIN of a write, so that the server refuses it.
    pub fn spoil_begin(&self) {
        self.state.spoils_begin.store(true, SeqCst);
    }

    pub fn silent_connections(&self) -> usize {
        self.links().iter().filter(|link| link.silent.load(SeqCst)).count()
    }

    pub fn answers_yet_to_lose(&self) -> usize {
        self.state.commits_to_lose.load(SeqCst)
    }

    fn links(&self) -> Vec<Arc<Link>> {
        self.state.links.lock().iter().filter_map(Weak::upgrade).collect()
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        self.cut();
    }
}

impl State {
    fn join(self: Arc<Self>, link: Link) {
        let up = Arc::new(link);
        let down = up.clone();
        self.links.lock().push(Arc::downgrade(&up));
        let state = self.clone();
        thread::spawn(move || {
            up.relay(&up.client, &up.server, |bytes| {
                if let Some(at) = bytes.find("READ WRITE").filter(|_| state.spoils_begin.swap(false, SeqCst)) {
                    bytes[at] = b'X';
                }
                false
            });
        });
        thread::spawn(move || {
            down.relay(&down.server, &down.client, |bytes| {
                if bytes.contains_str("C\0\0\0\x0bLISTEN\0") && self.drops_notices.load(SeqCst) {
                    down.silent.store(true, SeqCst);
                }
                bytes.contains_str("C\0\0\0\x0bCOMMIT\0")
                    && self.commits_to_lose.try_update(SeqCst, SeqCst, |left| left.checked_sub(1)).is_ok()
            });
        });
    }
}

impl Link {
    fn relay(&self, mut from: &TcpStream, mut to: &TcpStream, is_lost: impl Fn(&mut [u8]) -> bool) {
        to.set_nodelay(true).unwrap();
        let mut buffer = vec![0; 64 * 1024];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            let bytes = &mut buffer[..count];
            if !self.silent.load(SeqCst) && (is_lost(bytes) || to.write_all(bytes).is_err()) {
                break;
            }
        }
        if !self.silent.load(SeqCst) {
            self.close();
        }
    }

    fn close(&self) {
        let _ = (self.client.shutdown(Shutdown::Both), self.server.shutdown(Shutdown::Both));
    }
}
