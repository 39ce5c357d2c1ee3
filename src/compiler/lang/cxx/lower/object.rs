//! Making objects, and assigning them.

use super::CxxLowerer;
use super::call::Call;
use super::order::Order;
use crate::compiler::lang::c::lower::Result;
use crate::compiler::lang::c::references::THIS;
use crate::compiler::lang::c::syntax::Node;
use crate::compiler::lang::cxx::classes::{Special, is_aggregate, is_empty};
use crate::model::ir::{Counter, Denoted, Expr, Extent, For, Place, StmtKind, Type};

impl<'t> CxxLowerer<'t, '_, '_> {
    pub(super) fn temporary_object(&mut self, node: Node<'t>) -> Result<Denoted> {
        let ty = self.object_type(node, self.cursor(node)?.ty())?;
        let value = node.field("value").filter(|it| it.kind() != "complex");
        match (&ty, value) {
            (Type::Void, _) => Err(node.unsupported("this list")),
            (_, Some(zero)) if ty.is_scalar() && zero.kind() == "aggregate" => {
                Ok(Denoted::Value(Expr::long(0).convert(&ty)))
            }
            (_, Some(value)) if ty.is_scalar() => {
                let value = self.value(value)?;
                self.sema().converted(node, value, &ty).map(Denoted::Value)
            }
            _ => {
                let place = self.unnamed_object(ty);
                self.construct(place.clone(), node).map(|()| Denoted::Place(place))
            }
        }
    }

    /// A temporary object. One that the user's constructor makes is named by its class, so that the checks follow
    /// the members that it leaves unset.
    pub(super) fn unnamed_object(&mut self, ty: Type) -> Place {
        let (class, program) = (self.target.types.class_of(&ty), self.target.program);
        let class = class
            .filter(|&it| !is_aggregate(it) && !self.source.is_system_at(program.location(it)));
        let var = self.ir.temporary(ty);
        if let Some(class) = class {
            let variable = &mut self.ir.module[var];
            (variable.name, variable.last_line) =
                (format!("{}()", class.name()), Some(variable.span.line));
        }
        self.ir.module.place(var)
    }

    /// Gives a new object at `place` its first value.
    pub(super) fn construct(&mut self, place: Place, node: Node<'t>) -> Result<()> {
        let node = node.unwrapped();
        match node.kind() {
            "object" if self.makes(node, &place.ty)? => self.construct(place, node.part("value")?),
            "cast_expression"
                if matches!(place.ty, Type::Record(_))
                    && self.makes(node, &place.ty)?
                    && node.part("value")?.kind() == "object" =>
            {
                self.construct(place, node.part("value")?)
            }
            "aggregate" => self.aggregate(place, node),
            "lambda_expression" => self.closure(place, node),
            "construction" => {
                let call = Call {
                    callee: node.part("function")?,
                    object: Some((Vec::new(), place)),
                    order: match node.bytes().ends_with(b"}") {
                        true => Order::LeftToRight,
                        false => self.argument_order(),
                    },
                    arguments: node.items("arguments"),
                };
                self.call_function(call).map(drop)
            }
            "complex" => {
                let part = Type::Float(
                    place.ty.computed().float().ok_or_else(|| node.unsupported("this list"))?,
                );
                let mut parts = self.arguments(node, &node.named(), &[part.clone(), part])?;
                let value = Expr::complex(parts.remove(0), parts.remove(0)).convert(&place.ty);
                self.ir.assign(place, value);
                Ok(())
            }
            "list_view" => self.list_view(place, node),
            "copy" => self.copy(place, node.part("value")?),
            "string_literal" if place.ty.is_array() => self.initialize(place, node),
            _ if !place.ty.is_scalar() => self.copy(place, node),
            _ => {
                let value = self.value(node)?;
                let value = self.sema().converted(node, value, &place.ty)?;
                self.ir.assign(place, value);
                Ok(())
            }
        }
    }

    /// Whether `node` makes an object of type `ty`. A list within another has no type of its own.
    fn makes(&mut self, node: Node<'t>, ty: &Type) -> Result<bool> {
        let own = self.ir_type(self.cursor(node)?.ty());
        Ok(own == *ty || own == Type::Void)
    }

    /// Copies the bytes of the object that `source` denotes, or of its base.
    fn copy(&mut self, place: Place, source: Node<'t>) -> Result<()> {
        let value = match self.operand(source)? {
            Denoted::Value(value) if value.ty == place.ty => value,
            denoted if place.ty.is_array() => return self.copy_elements(place, denoted, source),
            denoted => {
                let object = self.ir.materialize(denoted);
                self.as_class(source, object, &place.ty)?.load()
            }
        };
        if !self.target.types.class_of(&place.ty).is_some_and(is_empty) {
            self.ir.assign(place, value);
        }
        Ok(())
    }

    fn copy_elements(&mut self, place: Place, source: Denoted, node: Node<'t>) -> Result<()> {
        match source {
            Denoted::Place(source) if source.ty == place.ty => {
                self.each_element(&place, node, |this, index| {
                    let [to, from] =
                        [&place, &source].map(|array| array.clone().load().index(index.clone()));
                    match to.ty.is_array() {
                        true => this.copy_elements(to, Denoted::Place(from), node),
                        false => {
                            this.ir.assign(to, from.load());
                            Ok(())
                        }
                    }
                })
            }
            _ => Err(node.unsupported("this initialiser")),
        }
    }

    /// Emits a loop over the subscripts of an `array`, with the body that `lower` emits.
    fn each_element(
        &mut self,
        array: &Place,
        node: Node,
        lower: impl FnOnce(&mut Self, Expr) -> Result<()>,
    ) -> Result<()> {
        let Type::Array(_, Extent::Fixed(length)) = array.ty else {
            return Err(node.unsupported("this initialiser"));
        };
        let index = self.ir.temporary(Type::LONG);
        let (body, ()) = self.collect(|this| lower(this, this.ir.module.load(index)))?;
        let (id, counter) =
            (self.ir.module.new_loop(), Counter::upto(index, Expr::long(length as i64)));
        self.ir.emit(StmtKind::For(Box::new(For { id, counter, clauses: None, body })));
        Ok(())
    }

    fn aggregate(&mut self, place: Place, node: Node<'t>) -> Result<()> {
        if node.field("zero").is_some() && place.ty.is_scalar() {
            self.ir.assign(place.clone(), Expr::long(0).convert(&place.ty));
        } else if node.field("zero").is_some()
            && !self.target.types.class_of(&place.ty).is_some_and(is_empty)
        {
            self.ir.emit(StmtKind::Zero(place.clone()));
        }
        if let Some(rest) = node.field("rest") {
            self.each_element(&place, node, |this, index| {
                this.construct(place.clone().load().index(index), rest)
            })?;
        }
        for (index, element) in (0..).zip(node.fields("element")) {
            self.construct(place.clone().load().index(Expr::long(index)), element)?;
        }
        self.initialize_parts(&place, node)
    }

    /// Lowers the initialisers that `node` has for the parts of `object`.
    pub(super) fn initialize_parts(&mut self, object: &Place, node: Node<'t>) -> Result<()> {
        for initializer in node.fields("initializer") {
            let Some(value) = initializer.field("value") else {
                return self.operand(initializer).map(drop);
            };
            if value.kind() != "default_value" {
                self.initialize_part(object, initializer, value)?;
                continue;
            }
            let outer = self.target.frame.this.replace(object.clone().address());
            let outcome = self.initialize_part(object, initializer, value.part("value")?);
            self.target.frame.this = outer;
            outcome?;
        }
        Ok(())
    }

    fn initialize_part(
        &mut self,
        object: &Place,
        initializer: Node<'t>,
        value: Node<'t>,
    ) -> Result<()> {
        let declaration = self.cursor(initializer)?;
        let part = self.part(initializer, object.clone(), declaration)?;
        match part.ty.element() {
            Some(target) if declaration.ty().is_reference() => {
                let address = self.bound(value, &target.clone())?.address();
                self.ir.assign(part, address);
                Ok(())
            }
            // `[*this]` copies the object.
            None if value.kind().ends_with("this") => {
                let object = self.whole_object(value)?;
                self.ir.assign(part, object.load());
                Ok(())
            }
            _ => self.construct(part, value),
        }
    }

    /// The host's run of a region needs the names that a lambda captures, so those get no replacements.
    fn closure(&mut self, place: Place, lambda: Node<'t>) -> Result<()> {
        let closure = self.cursor(lambda)?.ty();
        if closure.class().is_some_and(|it| Special::CopyConstructor.runs_code_in_parts(it)) {
            return Err(
                lambda.unsupported("capturing a copy of an object that has a copy constructor")
            );
        }
        for initializer in lambda.fields("initializer") {
            let value = initializer.part("value")?;
            let is_in_list = self.cursor(initializer)?.location()
                < self.cursor(lambda)?.children().pop().map_or(0, |it| it.extent().start);
            self.initialize_part(&place, initializer, value)?;
            let is_implied = value.bytes().is_empty();
            match is_implied.then(|| self.body.uses.places.remove(&value.start_byte())).flatten() {
                Some((_, var)) if self.ir.module[var].name != THIS => {
                    _ = self.body.uses.captured.insert(var)
                }
                Some((_, var)) => {
                    let definition = lambda.field("definition").filter(|_| !is_in_list);
                    let definition = definition.ok_or_else(|| {
                        lambda.unsupported("`this` in a list of captures, or in a generic lambda,")
                    })?;
                    definition
                        .descendants()
                        .filter(|it| {
                            it.kind() == "this"
                                && it.parent().is_none_or(|it| it.kind() != "initializer")
                        })
                        .for_each(|it| self.body.uses.note(it, var));
                }
                None => {}
            }
        }
        Ok(())
    }

    /// A `std::initializer_list`, which is a pointer and a length.
    fn list_view(&mut self, place: Place, node: Node<'t>) -> Result<()> {
        let array = self.place(node.part("value")?)?;
        let (Type::Array(_, Extent::Fixed(length)), [_, _]) =
            (&array.ty, self.ir.module.fields(&place.ty))
        else {
            return Err(node.unsupported("this list"));
        };
        for (position, value) in
            [array.clone().load(), Expr::long(*length as i64)].into_iter().enumerate()
        {
            let field = self.sema().field(place.clone(), position);
            self.ir.assign(field.clone(), value.convert(&field.ty));
        }
        Ok(())
    }

    /// An assignment by an `operator=` that only copies bytes.
    pub(super) fn assign_object(&mut self, node: Node<'t>) -> Result<Place> {
        let class = self
            .cursor(node.part("function")?)?
            .parent()
            .ok_or_else(|| node.unsupported("this assignment"))?;
        let class = self.ir_type(class.ty());
        let left =
            self.collect(|this| this.whole_object(node.part("left")?).map(Denoted::Place))?;
        let right =
            self.collect(|this| this.bound(node.part("right")?, &class).map(Denoted::Place))?;
        let (target, source) = self.assignment_sides(left, right);
        let source = self.ir.materialize(source);
        let mut target = self.as_class(node, target, &class)?;
        self.ir.pin(&mut target);
        self.assign_data(target.clone(), source, node).map(|()| target)
    }

    /// Assigns an object without the padding at its end, in which a derived class may have members.
    fn assign_data(&mut self, target: Place, source: Place, node: Node<'t>) -> Result<()> {
        let (class, classes) =
            (self.target.types.class_of(&target.ty), &self.target.program.classes);
        if target.ty.is_array() {
            return self.copy_elements(target, Denoted::Place(source), node);
        } else if class.is_some_and(|it| classes.lends_padding(it))
            && target.as_variable().is_none()
        {
            for position in 0..self.ir.module.fields(&target.ty).len() {
                let [to, from] =
                    [&target, &source].map(|it| self.sema().field(it.clone(), position));
                self.assign_data(to, from, node)?;
            }
        } else if !class.is_some_and(is_empty) {
            self.ir.assign(target, source.load());
        }
        Ok(())
    }
}
