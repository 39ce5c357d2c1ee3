//! The real TUI on a Fortran program.

use super::debugging::TOUR;
use crate::support::{EMULATOR, Project, fixture, line_of};
use crate::terminal::Terminal;

#[test]
#[ignore = "needs gfortran"]
fn a_stop_shows_its_values_and_an_array_its_planes() {
    let project = Project::copy_of(&[TOUR]);
    let mut terminal = Terminal::sized(&project, &["--device", EMULATOR, "tour.f90"], 24, 80);
    terminal.expect(&["finished", "3/3 checked"]);
    terminal.press(&format!(":break {}\r:run\r", line_of(&fixture(TOUR), "! add")));
    terminal.expect(&["i = 1", "is_odd=.true."]);
    terminal.press(":array cube\r");
    terminal.expect(&["cube(:,:,-1) of 3 planes", "cube(1,1,-1) = 1"]);
    terminal.press("]");
    terminal.expect(&["cube(:,:,0) of 3 planes", "cube(1,1,0) = 7"]);
}
