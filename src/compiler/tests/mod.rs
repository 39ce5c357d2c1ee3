//! Snapshots of small programs through lowering, scheduling and each variant of the kernel text.
//!
//! A refactoring leaves them as they are. After an intended change, review the difference and accept
//! it with `INSTA_UPDATE=always cargo test --lib compiler::tests`.

mod arrays;
mod exclusive;

use std::collections::BTreeSet;

use super::analysis::transposition::{LaunchValues, transpose, transpositions};
use super::codegen::{self, Flavor, generated_part, kernel_name, trace};
use super::lang::c::unit_of;
use super::translate::link;
use crate::model::ir::{Printer, Sharing, VarSet};

/// Takes snapshots of the one region in `source`, which needs no preprocessing.
fn snapshot(name: &str, source: &str) {
    let plan = link(vec![unit_of(source).unwrap()]).plan;
    let [Some(translated)] = &plan.regions[..] else { panic!("one region is translated") };
    let (module, region, schedule) = (&plan.modules[0], &translated.region, &translated.schedule);

    let printer = Printer(module);
    let routines = module.callees(&region.body).into_iter().map(|id| printer.function(id));
    let scheduled = |kernels: &[_]| kernels.iter().map(|kernel| printer.kernel(kernel)).collect();
    let text = |kernels: &[_], flavor| {
        let named = Vec::from_iter((0..).map(|position| kernel_name(0, position)).zip(kernels));
        generated_part(&codegen::kernels(module, &named, flavor).text).to_owned()
    };
    let shared = region.captures.iter().filter(|capture| capture.sharing == Sharing::Mapped);
    let by_address: VarSet = shared.map(|capture| capture.var).collect();
    let serial = codegen::serial(
        module,
        region,
        by_address,
        BTreeSet::new(),
        codegen::SerialPurpose::Rounding,
    );
    let stages: [(&str, String); 7] = [
        ("lowered", routines.chain([printer.region(region)]).collect()),
        ("scheduled", scheduled(&schedule.kernels)),
        ("scheduled_for_checks", scheduled(&schedule.checked_kernels)),
        ("plain", text(&schedule.kernels, Flavor::Fast)),
        ("checked", text(&schedule.checked_kernels, Flavor::Checked)),
        (
            "traced",
            generated_part(&trace::on_device(module, translated, &[], &[]).0.text).to_owned(),
        ),
        ("serial", generated_part(&serial.text).to_owned()),
    ];
    let stages = stages.map(|(stage, text)| format!("==== {stage}\n{text}")).join("\n");
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, stages);
    });
}

#[test]
fn a_stencil_with_a_reduction() {
    snapshot("stencil", include_str!("stencil.c"));
}

#[test]
fn loops_whose_independence_must_be_proved() {
    snapshot("automatic", include_str!("automatic.c"));
}

#[test]
fn gangs_with_private_arrays_and_vector_loops() {
    snapshot("levels", include_str!("levels.c"));
}

#[test]
fn routines_structs_atomics_and_jumps() {
    snapshot("routine", include_str!("routine.c"));
}

#[test]
fn few_threads_load_early_what_no_store_can_reach() {
    let plan = link(vec![unit_of(include_str!("recurrence.c")).unwrap()]).plan;
    let kernel = &plan.regions[0].as_ref().unwrap().schedule.kernels[0];
    let text =
        codegen::kernels(&plan.modules[0], &[("solve".into(), kernel)], Flavor::FewThreads).text;
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!("recurrence", generated_part(&text));
    });
}

#[test]
fn a_transposition_makes_the_lanes_dimension_the_innermost() {
    let (_, source) =
        include_str!("../../../tests/cli/counters/layouts.c").split_once("*/").unwrap();
    let plan = link(vec![unit_of(source).unwrap()]).plan;
    let (module, mut texts) = (&plan.modules[0], String::new());
    let launch = LaunchValues { bytes: &|var| module.size(&module[var].ty), value: &|_| None };
    for translated in plan.regions.iter().flatten() {
        let mut kernel = translated.schedule.kernels[0].clone();
        let arrays = transpositions(module, std::slice::from_ref(&kernel), &launch);
        transpose(module, &mut kernel.body, &arrays);
        let text = codegen::kernels(module, &[("kernel".into(), &kernel)], Flavor::Fast).text;
        texts.extend(
            generated_part(&text)
                .lines()
                .filter(|line| line.contains("ACC_STORE"))
                .flat_map(|line| [line.trim(), "\n"]),
        );
    }
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!("transposed", texts);
    });
}
