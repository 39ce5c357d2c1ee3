//! Which arrays the checks may leave without a shadow.

use crate::compiler::analysis::exclusive_arrays;
use crate::compiler::lang::c::unit_of;
use crate::compiler::translate::link;

/// Whether `a` is exclusive in a parallel loop over `i` with this body.
fn is_exclusive(declaration: &str, body: &str) -> bool {
    let source = format!(
        "void use(double *p) {{ *p = 1; }}
        void f({declaration}, int n, int k, int *index) {{
            #pragma acc parallel loop present(a, index)
            for (int i = 0; i < n; i++) {{ {body} }}
        }}"
    );
    let plan = link(vec![unit_of(&source).unwrap()]).plan;
    let kernel = &plan.regions[0].as_ref().unwrap().schedule.checked_kernels[0];
    exclusive_arrays(&plan.modules[0], kernel).keys().any(|&var| plan.modules[0][var].name == "a")
}

const INNER: &str = "\n#pragma acc loop\nfor (int j = 0; j < n; j++)";

#[test]
fn each_counter_is_one_dimensions_subscript_in_every_access() {
    for (declaration, body) in [
        ("double *a", "a[i] += 1;"),
        ("double *a", "if (n > 2) a[k + i - 1] = 2 * a[k + i - 1];"),
        ("double a[][8]", "for (int m = 1; m < 8; m++) a[i][m] = a[i][m - 1];"),
        ("double a[][8]", "a[index[i]][i] = a[0][i];"),
        ("double a[][8]", &format!("{INNER} a[j][i] = 0;")),
    ] {
        assert!(is_exclusive(declaration, body), "{body}");
    }
}

#[test]
fn any_other_use_may_be_shared() {
    for (declaration, body) in [
        ("double *a", "a[i] = a[i + 1];"),
        ("double *a", "a[i / 2] = 1;"),
        ("double *a", "a[i - i] = 1;"),
        ("double *a", "a[(char)i] = 1;"),
        ("double *a", "a[i + index[i]] = 1;"),
        ("double *a", "k = -i; a[i + k] = 1;"),
        ("double *a", "a[i] = *a;"),
        ("double *a", "a[i] = 1; use(a);"),
        ("double *a", "a[i] = 1; use(&a[i] + 1);"),
        ("double *a", "a[i] = 1; ((float *)a)[i] = 1;"),
        ("double *a", "a -= 1; a[i] = 1;"),
        ("double **a", "a[i][0] = 1;"),
        ("double a[][8]", "a[i][0] = a[0][i];"),
        ("double a[][1]", "a[i][k] = 1;"),
        ("double *a", &format!("{INNER} a[i] = j;")),
        ("double *a", &format!("{INNER} a[i + j] = 1;")),
        (
            "double a[][8]",
            &format!(
                "int t = 0; if (k) {{ again: t++; }} {INNER} a[i][j] = 0; if (t < 2) goto again;"
            ),
        ),
        ("double a[][8]", &format!("a[i][0] = 1; {INNER} a[i][j] = 0;")),
        ("double a[][8]", &format!("for (int m = 0; m < 2; m++) {{ {INNER} a[i][j] = 0; }}")),
    ] {
        assert!(!is_exclusive(declaration, body), "{body}");
    }
}
