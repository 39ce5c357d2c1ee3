//! The real TUI, through a pseudo-terminal.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::processes::{assert_none_left, eventually, signal};
use crate::support::{EMULATOR, Project, binary};

const ROWS: u16 = 50;
const COLUMNS: u16 = 160;

pub struct Terminal {
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    display: Arc<Mutex<vt100::Parser>>,
    child: Box<dyn Child + Send + Sync>,
    /// Echo, line editing and the like, from before accscope started.
    modes: String,
}

impl Terminal {
    fn open(project: &Project, arguments: &[&str]) -> Self {
        Self::sized(project, arguments, ROWS, COLUMNS)
    }

    pub fn sized(project: &Project, arguments: &[&str], rows: u16, cols: u16) -> Self {
        let size = PtySize { rows, cols, ..PtySize::default() };
        let pair = native_pty_system().openpty(size).unwrap();
        let modes = modes(&*pair.master);
        let mut command = CommandBuilder::new(binary());
        command.args(arguments);
        command.cwd(project.path());
        command.env("TERM", "xterm-256color");
        let child = pair.slave.spawn_command(command).unwrap();

        let parser = vt100::Parser::new(rows.try_into().unwrap(), cols.try_into().unwrap(), 0);
        let display = Arc::new(Mutex::new(parser));
        let (mut reader, shown) = (pair.master.try_clone_reader().unwrap(), display.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                shown.lock().unwrap().process(&buffer[..length]);
            }
        });
        let keyboard = pair.master.take_writer().unwrap();
        Self { master: pair.master, keyboard, display, child, modes }
    }

    fn screen(&self) -> vt100::Screen {
        self.display.lock().unwrap().screen().clone()
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits until the screen shows all of these at once.
    #[track_caller]
    pub fn expect(&self, parts: &[&str]) {
        let shown = eventually(|| {
            let text = self.screen().contents();
            parts.iter().all(|part| text.contains(part))
        });
        assert!(shown, "not all of {parts:?} in:\n{}", self.screen().contents());
    }

    /// Waits for accscope to end with the terminal as it found it, and returns its status.
    #[track_caller]
    fn expect_restored(mut self) -> u32 {
        assert!(eventually(|| self.child.try_wait().unwrap().is_some()), "it did not end");
        let is_normal = |screen: vt100::Screen| !screen.alternate_screen() && !screen.hide_cursor();
        assert!(eventually(|| is_normal(self.screen())), "{}", self.screen().contents());
        assert_eq!(modes(&*self.master), self.modes);
        self.child.wait().unwrap().exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            let _ = self.child.kill();
        }
    }
}

fn modes(terminal: &dyn MasterPty) -> String {
    format!("{:?}", terminal.get_termios().unwrap())
}

fn the_heat_sample_is_shown(device: &str) {
    let project = Project::copy_of(&["samples/heat.c"]);
    let mut terminal = Terminal::open(&project, &["--device", device, "heat.c"]);
    terminal.expect(&[
        "finished",
        if device == EMULATOR { "emulator" } else { "NVIDIA" },
        "61/61 checked",
        "1 error",
        "t[j][i] = (t[j-1][i] + t[j+1][i] + t[j][i-1] + t[j][i+1]) / 4;",
        "✓ right",
        "✗ wrong",
        "t[1][",
        "after 20 steps",
    ]);
    assert!(terminal.screen().alternate_screen());
    assert_ne!(modes(&*terminal.master), terminal.modes);
    println!("{}", terminal.screen().contents());

    terminal.press("q");
    assert_eq!(terminal.expect_restored(), 1);
    assert_none_left(&project);
}

crate::on_each_device!(the_heat_sample_is_shown);

const HANG: &str = r#"
    #include <stdio.h>
    #include <unistd.h>
    int main(void) {
        int a[8];
        #pragma acc parallel loop copyout(a)
        for (int i = 0; i < 8; i++) a[i] = i;
        printf("reached %d\n", a[7]);
        for (;;) pause();
    }"#;

#[test]
fn the_screen_fills_during_the_run_and_ctrl_c_ends_it() {
    let project = Project::main(HANG);
    let mut terminal = Terminal::open(&project, &["--device", EMULATOR, "main.c"]);
    terminal.expect(&["running", "1/1 checked", "reached 7"]);
    terminal.press("\x03");
    terminal.expect(&["was interrupted"]);
    terminal.press("\x03");
    assert_eq!(terminal.expect_restored(), 2);
    assert_none_left(&project);
}

#[test]
fn the_terminal_is_restored_after_sigterm() {
    let project = Project::main(HANG);
    let terminal = Terminal::open(&project, &["--device", EMULATOR, "main.c"]);
    terminal.expect(&["reached 7"]);
    signal(terminal.child.process_id().unwrap() as i32, libc::SIGTERM);
    terminal.expect_restored();
    assert_none_left(&project);
}

#[test]
fn a_mended_source_can_be_run_again() {
    let sound = HANG.replace("for (;;) pause();", "");
    let project = Project::main(&sound.replace("copyout", "copyot"));
    let mut terminal = Terminal::open(&project, &["--device", EMULATOR, "main.c"]);
    terminal.expect(&["did you mean `copyout`?"]);
    project.write("main.c", sound);
    terminal.press("r");
    terminal.expect(&["finished", "reached 7"]);
    terminal.press("q");
    assert_eq!(terminal.expect_restored(), 0);
}
