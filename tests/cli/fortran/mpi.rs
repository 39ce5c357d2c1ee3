//! MPI from Fortran, with whichever `mpif90` and `mpirun` are on the path.

use serde_json::json;

use super::words;
use crate::ranks::mpi::SETTINGS;
use crate::support::{Project, Report, Run, line_of};

crate::on_each_device!(
    ignore = ["needs gfortran and MPI", "needs gfortran, MPI and an NVIDIA GPU"],
    mpif_h_is_checked_and_takes_device_buffers,
    the_mpi_module_is_checked_and_takes_device_buffers,
    the_mpi_f08_module_is_checked_and_takes_device_buffers,
);

fn check(project: &Project, device: &str, flags: &[&str]) -> Report {
    let line = ["check", "--device", device, "--format", "json", "mpirun", "-n", "2", "halo.F90"];
    let mut command = project.command(&[&line, flags].concat());
    Run::of(command.envs(SETTINGS).env("ACCSCOPE_FC", "mpif90")).report()
}

fn exchange(device: &str, binding: &[&str]) {
    let project = Project::copy_of(&["tests/cli/fortran/halo.F90"]);
    let report = check(&project, device, binding);
    report.assert_clean();
    assert!(words(&report.output()).contains("12 13 14 0 0 11"), "{report}");

    let report = check(&project, device, &[binding, &["-DSTALE"]].concat());
    let error = report.only_error();
    assert_eq!(error["kind"], "stale-host");
    assert_eq!(error["line"], line_of(&project.read("halo.F90"), "mpi_sum"));
    assert_eq!(error["ranks"], json!([0, 1]));
}

fn mpif_h_is_checked_and_takes_device_buffers(device: &str) {
    exchange(device, &["-DBINDING=77", "-std=legacy"]);
}

fn the_mpi_module_is_checked_and_takes_device_buffers(device: &str) {
    exchange(device, &["-DBINDING=90"]);
}

fn the_mpi_f08_module_is_checked_and_takes_device_buffers(device: &str) {
    exchange(device, &["-DBINDING=2008"]);
}
