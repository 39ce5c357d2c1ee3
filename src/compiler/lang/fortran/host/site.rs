//! The statements that evaluate a directive's operands, in a `block` that stands before it.
//!
//! `accscope_w` holds the directive's key, the number of its operands, and the operands from index 0
//! on. `accscope_v` holds the bounds and flags that operands point to.

use super::rewrite::KEY;
use crate::compiler::lang::fortran::lower::{ObjectType, Storage};
use crate::model::ir::Operand;

/// The extent that stands for an assumed size.
const UNLIMITED: i32 = i32::MAX;

#[derive(Clone, Default)]
pub struct Site {
    statements: Vec<String>,
    pub operands: usize,
    values: usize,
}

/// Where a site keeps the address and the shape of one object.
#[derive(Clone, Copy)]
pub struct Description {
    first: usize,
    pub rank: usize,
    is_strided: bool,
}

pub fn word(operand: Operand) -> String {
    format!("accscope_w({})", operand.0)
}

pub fn address_of(designator: &str) -> String {
    format!("accscope_loc({designator})")
}

/// The size in bytes of an object, or of one of its elements.
pub fn element_bytes(designator: &str) -> String {
    format!("(accscope_bits({designator},8)/8)")
}

/// A statement that calls the shim, outside any site.
pub fn lone_call(call: &str) -> Vec<String> {
    vec!["block".into(), "use accscope_runtime".into(), format!("call {call}"), "end block".into()]
}

impl Description {
    fn value(self, at: usize) -> String {
        format!("accscope_v({})", self.first + at)
    }

    pub fn address(self) -> String {
        self.value(0)
    }

    /// Is 1 if the object is present, allocated or associated.
    pub fn exists(self) -> String {
        self.value(1)
    }

    /// Each dimension's three values follow those of the one before.
    pub fn lower_bound(self, dimension: usize) -> String {
        self.value(2 + 3 * dimension)
    }

    pub fn extent(self, dimension: usize) -> String {
        self.value(3 + 3 * dimension)
    }

    /// Is 0 in a contiguous array, and where the extent is less than 2.
    pub fn stride(self, dimension: usize) -> String {
        self.value(4 + 3 * dimension)
    }

    /// The bytes of the first `dimensions`, were they contiguous.
    pub fn bytes(self, element_bytes: &str, dimensions: usize) -> String {
        (0..dimensions)
            .fold(element_bytes.to_owned(), |bytes, at| format!("{bytes}*{}", self.extent(at)))
    }

    pub fn byte_stride(self, element_bytes: &str, dimension: usize) -> String {
        if self.is_strided { self.stride(dimension) } else { self.bytes(element_bytes, dimension) }
    }
}

impl Site {
    pub fn push(&mut self, statement: impl Into<String>) {
        self.statements.push(statement.into());
    }

    /// A new operand, which is 0 unless something sets it.
    pub fn reserve(&mut self) -> Operand {
        self.operands += 1;
        Operand(self.operands - 1)
    }

    pub fn operand(&mut self, value: &str) -> Operand {
        let operand = self.reserve();
        self.statements.extend((value != "0").then(|| format!("{}={value}", word(operand))));
        operand
    }

    /// Has `add` write statements that run only if each of the `conditions` holds in turn.
    pub fn guarded<T>(&mut self, conditions: &[String], add: impl FnOnce(&mut Self) -> T) -> T {
        conditions.iter().for_each(|condition| self.push(format!("if ({condition}) then")));
        let result = add(self);
        conditions.iter().for_each(|_| self.push("end if"));
        result
    }

    /// Room for words that start as zeros.
    pub fn zeros<const N: usize>(&mut self) -> [String; N] {
        std::array::from_fn(|_| {
            self.values += 1;
            format!("accscope_v({})", self.values)
        })
    }

    /// Room for a description that stays all zeros.
    pub fn blank(&mut self, rank: usize, is_strided: bool) -> Description {
        let first = self.values + 1;
        self.values += 2 + 3 * rank;
        Description { first, rank, is_strided }
    }

    /// Records the address and the shape of an object that exists.
    pub fn describe(&mut self, designator: &str, ty: &ObjectType) -> Description {
        let it = self.blank(ty.rank, ty.is_strided);
        for at in 0..ty.rank {
            let inquiry = |name| format!("accscope_{name}({designator},{},8)", at + 1);
            let is_unknown = ty.storage == Storage::AssumedSize && at + 1 == ty.rank;
            self.push(format!("{}={}", it.lower_bound(at), inquiry("lbound")));
            self.push(format!(
                "{}={}",
                it.extent(at),
                if is_unknown { UNLIMITED.to_string() } else { inquiry("size") }
            ));
        }
        // For the address of a whole array with gaps, gfortran would make a copy.
        let element = |moved: Option<usize>| {
            let subscript = |at| it.lower_bound(at) + if moved == Some(at) { "+1" } else { "" };
            address_of(&format!(
                "{designator}({})",
                Vec::from_iter((0..ty.rank).map(subscript)).join(",")
            ))
        };
        if !ty.is_strided && ty.storage != Storage::AssumedSize {
            self.push(format!("{}={}", it.address(), address_of(designator)));
            return it;
        }
        self.guarded(&[format!("{}>0", it.bytes("1", ty.rank))], |site| {
            site.push(format!("{}={}", it.address(), element(None)));
            for at in (0..ty.rank).filter(|_| ty.is_strided) {
                site.push(format!(
                    "if ({}>1) {}={}-{}",
                    it.extent(at),
                    it.stride(at),
                    element(Some(at)),
                    it.address()
                ));
            }
        });
        it
    }

    /// Stops the program with `message` if `condition` holds.
    pub fn refuse_if(&mut self, condition: &str, message: &str) {
        let text = message.replace(|c: char| c.is_control() || c == '\\', "?");
        self.push(format!(
            "if ({condition}) call accscope_refuse('{}',{}_8)",
            text.replace('\'', "''"),
            text.len()
        ));
    }

    /// Opens the block for the file's directive of this `number`, and evaluates its operands.
    pub fn opening(self, number: usize) -> Vec<String> {
        let head = [
            "block".to_owned(),
            "use accscope_runtime".into(),
            format!(
                "integer(8) :: accscope_w(-2:{}), accscope_v({})",
                self.operands,
                self.values + 1
            ),
            "accscope_w=0".into(),
            "accscope_v=0".into(),
            format!("accscope_w(-2)={KEY}_8+{number}"),
            format!("accscope_w(-1)={}", self.operands),
        ];
        head.into_iter().chain(self.statements).collect()
    }

    /// The whole block, which passes the operands to `procedure`.
    pub fn call(self, number: usize, procedure: &str) -> Vec<String> {
        [self.opening(number), vec![format!("call {procedure}(accscope_w)"), "end block".into()]]
            .concat()
    }
}
