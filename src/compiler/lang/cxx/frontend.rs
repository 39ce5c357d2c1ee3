//! C++'s [`Frontend`]: parse with libclang, build the tree, and lower and rewrite it as C's front end does.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;

use super::captures::Edit;
use super::confirm::refuted_layouts;
use super::input::Input;
use super::libclang::{self, TranslationUnit};
use super::lower::{Cxx, Types};
use super::program::Program;
use super::tree::TreeBuilder;
use crate::base::source::Diagnostic;
use crate::base::symbols::CLOSURE_TAG;
use crate::base::toolchain::Compiler;
use crate::compiler::directive::{DialectId, selection};
use crate::compiler::lang::c::C;
use crate::compiler::lang::c::frontend::assemble;
use crate::compiler::lang::c::host::{LoweredFile, lower};
use crate::compiler::lang::c::lower::Lowerer;
use crate::compiler::lang::c::syntax::tokens::{self, TokenKind};
use crate::compiler::lang::c::syntax::{
    BuiltTree, DirectiveFilter, SyntaxTree, after_opening, decode_identifiers, has_target_directive,
};
use crate::compiler::lang::line_markers::LineMap;
use crate::compiler::lang::{
    Dependencies, Frontend, HostProgram, ParsedFile, SourceFile, Toolchain, TranslateOptions,
    Uncallable, Unit, text_hash,
};
use crate::model::ir::Module;

/// The text is preprocessed, and its own compiler is the judge of it.
const FLAGS: &str = "-xc++ -std=gnu++17 -undef -nostdinc -ferror-limit=0 -fno-spell-checking -Wno-everything \
                     -fbracket-depth=2048 -fsized-deallocation";
/// How the user's flags begin that change what code means, and that Clang has too.
const SHARED_FLAGS: [&str; 9] = [
    "-std=c++",
    "-std=gnu++",
    "-fshort-",
    "-funsigned-char",
    "-fsigned-char",
    "-fpack-struct",
    "-fchar8_t",
    "-fno-char8_t",
    "-ftemplate-depth",
];

struct CxxFile {
    text: Vec<u8>,
    flags: Vec<OsString>,
    has_directives: bool,
}

type Errors = Vec<Diagnostic>;

/// The outcome of translating one version of the text.
enum Pass {
    Done(Box<(Unit, HostProgram)>),
    /// Its lambdas must first be [edited](super::captures).
    Edited(Vec<u8>),
}

impl Frontend for super::Cxx {
    fn toolchain(&self, _file: SourceFile, compiler: &Compiler) -> Toolchain {
        // GCC's library is not to use traits that only GCC has built in.
        let expansion_flags: &[&str] = match compiler.is_clang() {
            true => &["-fms-extensions"],
            false => &["-fopenacc", "-fopenmp", "-D_GLIBCXX_DO_NOT_USE_BUILTIN_TRAITS"],
        };
        Toolchain { language_flag: "-xc++", expansion_flags, preprocessed_suffix: ".ii" }
    }

    fn dependencies(&self, file: SourceFile, text: &[u8]) -> Dependencies {
        C.dependencies(file, text)
    }

    fn parse(&self, file: SourceFile, text: Vec<u8>) -> Result<Box<dyn ParsedFile>, Diagnostic> {
        let mut pragmas = text.split(|&byte| byte == b'\n').filter_map(after_opening);
        let has_directives = pragmas.any(|(dialect, _)| dialect == DialectId::OpenAcc)
            || has_target_directive(&text);
        Ok(Box::new(CxxFile { text, flags: file.flags.to_vec(), has_directives }))
    }

    fn explain_uncallable(&self, reason: Uncallable, dialect: DialectId) -> (String, String) {
        C.explain_uncallable(reason, dialect)
    }
}

impl ParsedFile for CxxFile {
    fn text(&self) -> &[u8] {
        &self.text
    }

    fn has_directives(&self) -> bool {
        self.has_directives
    }

    fn interfaces(&self) -> BTreeMap<String, String> {
        BTreeMap::new()
    }

    fn translate(&self, mut options: TranslateOptions) -> Result<(Unit, HostProgram), Errors> {
        // A check of a file with no directives only loses its local arrays without libclang.
        if !self.has_directives && (options.instrumentation.is_none() || libclang::load().is_err())
        {
            let unit = Unit {
                key: self.plain_key(),
                file: options.file,
                has_main: self.has_main(),
                ..Unit::default()
            };
            let is_rewritten = options.instrumentation.is_some();
            return Ok((
                unit,
                HostProgram { text: self.text.clone(), is_rewritten, constructors: Vec::new() },
            ));
        }
        let mut pass = self.pass(decode_identifiers(self.text.clone()), &mut options, true)?;
        loop {
            match pass {
                Pass::Done(translated) => return Ok(*translated),
                Pass::Edited(text) => pass = self.pass(text, &mut options, false)?,
            }
        }
    }
}

impl CxxFile {
    fn plain_key(&self) -> u64 {
        text_hash(&[&self.text])
    }

    fn has_main(&self) -> bool {
        let words = tokens::scan(&self.text, &|_, _| false)
            .into_iter()
            .filter(|it| it.kind != TokenKind::Line);
        let words = Vec::from_iter(words.map(|it| &self.text[it.range]));
        words.windows(3).any(|it| matches!(it, [b"int" | b"auto", b"main", b"("]))
    }

    fn clang_flags(&self) -> Vec<String> {
        let users = self.flags.iter().map(|flag| flag.to_string_lossy());
        let users = users.filter(|flag| SHARED_FLAGS.iter().any(|start| flag.starts_with(start)));
        // Older versions know the newer standards only by their working names.
        let users = users.map(|flag| {
            flag.replace("++23", "++2b").replace("++26", "++2b").replace("++2c", "++2b")
        });
        FLAGS.split(' ').map(Into::into).chain(users).collect()
    }

    fn pass(
        &self,
        text: Vec<u8>,
        options: &mut TranslateOptions,
        may_edit: bool,
    ) -> Result<Pass, Errors> {
        let (input, lines) = (Input::new(&text), LineMap::new(&text));
        let unit =
            TranslationUnit::parse(include_str!("prelude.h"), &input.text, &self.clang_flags())
                .map_err(|error| {
                    vec![Diagnostic {
                        span: input
                            .pragmas
                            .iter()
                            .find(|it| after_opening(&text[(*it).clone()]).is_some())
                            .map(|it| lines.span(it.start)),
                        ..error
                    }]
                })?;
        let errors = unit
            .errors()
            .into_iter()
            .filter(|(at, _)| !input.is_in_pragma(input.original(*at)))
            .map(|(at, message)| {
                let at = input.original(at);
                (
                    at,
                    Diagnostic::at(
                        lines.span(at),
                        format!("libclang does not accept this code: {message}"),
                    ),
                )
            });
        let errors = Vec::from_iter(errors);
        let is_complete = errors.iter().all(|(at, _)| lines.in_system_header(*at));
        let program = Program::new(&unit, &input, &lines);

        let too_deep = std::cell::Cell::new(None);
        let build = |text: Vec<u8>, is_directive: DirectiveFilter| {
            let tree = BuiltTree::new(text.len(), errors.clone());
            let source = SyntaxTree::to_build(
                (text, input.code.clone()),
                (&input.pragmas, is_directive),
                tree,
            );
            let mut builder = TreeBuilder::new(&program, &source);
            builder.build_file(is_complete);
            too_deep.set(builder.too_deep);
            source
        };
        let source = SyntaxTree::for_dialect(text, selection::requested(&self.flags), &build);
        source
            .check_spaces()
            .and(too_deep.get().map_or(Ok(()), |at| Err(source.too_deep(at))))
            .map_err(|error| vec![error])?;

        let lower = |refuted| -> Result<_, Errors> {
            let target = Cxx::new(&program, Types::without(refuted));
            let (mut lowered, target) =
                lower(&source, Lowerer::new(&source, Module::default(), target, None))?;
            target.amend_regions(&mut lowered);
            Ok((lowered, target))
        };
        let (mut lowered, target) = lower(HashSet::new())?;
        let instantiated = lowered.sites.iter().find(|it| it.instantiation.is_some());
        let rtti = self.flags.iter().rfind(|flag| *flag == "-frtti" || *flag == "-fno-rtti");
        if let Some(site) = instantiated.filter(|_| rtti.is_some_and(|flag| flag == "-fno-rtti")) {
            let problem = Diagnostic::at(
                source.span_at(site.line.start),
                "a directive in a template needs `typeid`",
            );
            return Err(vec![problem.help("build this file without `-fno-rtti`")]);
        }
        let edits =
            if may_edit { closure_edits(&source, &program, &lowered, &target) } else { Vec::new() };
        if !edits.is_empty() {
            return Ok(Pass::Edited(edited(&source.text, edits)));
        }
        if !lowered.unit.regions.is_empty() || !lowered.unit.module.functions.is_empty() {
            let refuted = refuted_layouts(
                &source,
                (&lowered.unit.module, &target.types),
                options.answers,
                options.check_claims,
            )?;
            if !refuted.is_empty() {
                lowered = lower(refuted)?.0;
            }
        }
        Ok(Pass::Done(Box::new(assemble(
            &source,
            lowered,
            (options.file.clone(), options.instrumentation),
            "",
        ))))
    }
}

/// The edits for the lambdas that host code makes.
fn closure_edits<'u>(
    source: &SyntaxTree,
    program: &Program<'u>,
    lowered: &LoweredFile,
    target: &Cxx<'_, 'u>,
) -> Vec<Edit> {
    let regions = lowered.region_ranges();
    let mut lambdas: BTreeMap<usize, Vec<_>> = BTreeMap::new();
    let functions =
        source.root().named().into_iter().filter(|it| it.kind() == "function_definition");
    for node in
        functions.flat_map(|it| it.descendants()).filter(|it| it.kind() == "lambda_expression")
    {
        let is_on_device = regions.iter().any(|region| region.contains(&node.start_byte()));
        lambdas
            .entry(node.start_byte())
            .or_default()
            .extend(program.cursor(node).filter(|_| !is_on_device));
    }
    let names_closure = |name: &String| name.contains("$_") || name.contains("Ul");
    let are_arguments =
        lowered.sites.iter().filter_map(|it| it.instantiation.as_ref()).any(names_closure);
    let (mut edits, mut number) = (Vec::new(), 0);
    for (start, instances) in lambdas.iter().filter(|(_, instances)| !instances.is_empty()) {
        // The number of a lambda in a header should be the same in each file.
        let line = u64::from(source.span_at(*start).line);
        number = if number / 100 == line { number + 1 } else { 100 * line };
        let is_called = instances
            .iter()
            .any(|it| it.ty().class().is_some_and(|it| target.called_closures.contains(&it)));
        edits.extend(
            are_arguments.then(|| program.numbered(instances[0], number)).into_iter().flatten(),
        );
        edits.extend(program.explicit_captures(instances).filter(|_| is_called));
    }
    edits
}

fn edited(text: &[u8], mut edits: Vec<Edit>) -> Vec<u8> {
    // The first line marker names the file, and the second sets the line.
    let second_line = text.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1);
    edits.push((second_line..second_line, format!("template <long> struct {CLOSURE_TAG} {{}};\n")));
    edits.sort_by_key(|(range, _)| range.start);
    let (mut result, mut copied) = (Vec::new(), 0);
    for (range, replacement) in edits {
        result.extend([&text[copied..range.start], replacement.as_bytes()].concat());
        copied = range.end;
    }
    [&result, &text[copied..]].concat()
}
