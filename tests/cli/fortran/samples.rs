//! The Fortran samples that the tutorial sends a new user to.

use crate::support::{Project, Report, line_of};

crate::with_gfortran!(heat_is_wrong_in_its_smoothing, histogram_loses_counts);

fn check(sample: &str, device: &str) -> (Report, String) {
    let project = Project::copy_of(&[&format!("samples/{sample}")]);
    (project.check(device, &[sample, "--", "32", "2"]), project.read(sample))
}

fn heat_is_wrong_in_its_smoothing(device: &str) {
    let (report, source) = check("heat.f90", device);
    let error = report.only_error();
    assert_eq!(report.verdicts()[..3], ["right", "right", "wrong"], "{report}");
    assert_eq!(error["variable"], "t");
    assert_eq!(error["difference"]["written_by"]["line"], line_of(&source, ") / 4"));
    check("heat_fixed.f90", device).0.assert_clean();
}

fn histogram_loses_counts(device: &str) {
    let (report, _) = check("histogram.f90", device);
    assert_eq!(report.only_error()["message"], "race on `tally`: an `atomic` is missing");
    check("histogram_fixed.f90", device).0.assert_clean();
}
