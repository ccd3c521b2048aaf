//! Rewrites a template so that minijinja gives it Python's meaning.
//!
//! minijinja parses the template and runs the result. In between, operators, subscripts, filters and tests become
//! calls of the few filters that `engine` registers, whose names start with `_`. Every statement keeps its line.

use minijinja::Value;
use minijinja::machinery::ast::{self, BinOpKind, CallArg, CompareOpKind, Expr, Stmt, UnaryOpKind};
use minijinja::machinery::{Span, parse, parse_expr};

use crate::error::{Error, Result};
use crate::python::mutable::MUTATING_METHODS;
use crate::python::print::double_quoted;
use crate::source::Source;

#[derive(Clone, Copy)]
pub(crate) enum Role {
    Filter,
    Test,
    Lookup,
    Include,
}

/// One use of something that may not exist. An argument is `None` unless it is written out. If only its start is,
/// `{{ }}` stands for the rest.
pub(crate) struct Use {
    pub role: Role,
    pub name: String,
    pub line: usize,
    pub positional: Vec<Option<Value>>,
    pub keywords: Vec<(String, Option<Value>)>,
}

#[derive(Default)]
pub(crate) struct Rewritten {
    pub text: String,
    pub uses: Vec<Use>,
    /// Whether the template may change a list or a dict. Only then are they copied into a changeable form.
    pub mutates: bool,
    in_lookup: bool,
    newlines: usize,
    skipped_lines: usize,
}

pub(crate) fn rewrite(source: &Source) -> Result<Rewritten> {
    let mutates = source
        .text
        .split('.')
        .skip(1)
        .any(|rest| rest.split_once('(').is_some_and(|(method, _)| MUTATING_METHODS.contains(&method.trim())));
    let mut out = Rewritten { mutates, skipped_lines: source.skipped_lines, ..Rewritten::default() };
    let located = |error: minijinja::Error| Error::from(&error).at(error.line().unwrap_or(1) + source.skipped_lines);
    if source.bare {
        let expression = out.expression(&parse_expr(&source.text).map_err(located)?);
        out.text = format!("{{{{ {expression} }}}}");
    } else {
        out.statement(&parse(&source.without_colons()?, "", source.syntax()?).map_err(located)?);
    }
    Ok(out)
}

impl Rewritten {
    fn line(&self, span: Span) -> usize {
        span.start_line as usize + self.skipped_lines
    }

    fn write(&mut self, open: &str, span: Span, content: &str, close: &str) {
        let behind = self.line(span).saturating_sub(self.newlines + 1);
        self.newlines += behind;
        self.text.extend([open, &"\n".repeat(behind), " ", content, " ", close]);
    }

    fn tag(&mut self, span: Span, content: &str) {
        self.write("{%", span, content, "%}");
    }

    fn block(&mut self, span: Span, head: &str, body: &[Stmt], otherwise: &[Stmt], end: &str) {
        self.tag(span, head);
        self.statements(body);
        if !otherwise.is_empty() {
            self.tag(span, "else");
            self.statements(otherwise);
        }
        self.tag(span, end);
    }

    fn statements(&mut self, statements: &[Stmt]) {
        for statement in statements {
            self.statement(statement);
        }
    }

    fn statement(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Template(template) => self.statements(&template.children),
            Stmt::EmitRaw(raw) if raw.raw.contains('{') => {
                self.write("{{", raw.span(), &format!("{}|_composed", double_quoted(raw.raw)), "}}");
            }
            Stmt::EmitRaw(raw) => {
                self.newlines += raw.raw.matches('\n').count();
                self.text.push_str(raw.raw);
            }
            Stmt::EmitExpr(emit) => {
                let composed = match &emit.expr {
                    Expr::BinOp(operation) => {
                        matches!(operation.op, BinOpKind::Add | BinOpKind::Concat | BinOpKind::Rem)
                    }
                    Expr::Call(call) => matches!(call.expr, Expr::Var(_)),
                    _ => false,
                };
                let expression = self.expression(&emit.expr) + if composed { "|_composed" } else { "" };
                self.write("{{", emit.span(), &expression, "}}");
            }
            Stmt::ForLoop(each) => {
                let mut head = format!("for {} in {}|_iterable", target(&each.target), self.expression(&each.iter));
                if let Some(filter) = &each.filter_expr {
                    head += &format!(" if {}", self.defined(filter));
                }
                head += if each.recursive { " recursive" } else { "" };
                self.block(each.span(), &head, &each.body, &each.else_body, "endfor");
            }
            Stmt::IfCond(branch) => {
                let head = format!("if {}", self.defined(&branch.expr));
                self.block(branch.span(), &head, &branch.true_body, &branch.false_body, "endif");
            }
            Stmt::WithBlock(with) => {
                let assignments: Vec<_> =
                    with.assignments.iter().map(|(name, value)| self.assignment(name, value)).collect();
                self.block(with.span(), &format!("with {}", assignments.join(", ")), &with.body, &[], "endwith");
            }
            Stmt::Set(set) => {
                let assignment = self.assignment(&set.target, &set.expr);
                self.tag(set.span(), &format!("set {assignment}"));
            }
            Stmt::SetBlock(set) => {
                let filter = set.filter.as_ref().map(|filter| self.expression(filter)).unwrap_or_default();
                self.block(set.span(), &format!("set {}{filter}", target(&set.target)), &set.body, &[], "endset");
            }
            Stmt::AutoEscape(escape) => {
                let head = format!("autoescape {}", self.defined(&escape.enabled));
                self.block(escape.span(), &head, &escape.body, &[], "endautoescape");
            }
            Stmt::FilterBlock(filter) => {
                let head = format!("filter {}", self.expression(&filter.filter).trim_start_matches('|'));
                self.block(filter.span(), &head, &filter.body, &[], "endfilter");
            }
            Stmt::Block(block) => {
                self.block(block.span(), &format!("block {}", block.name), &block.body, &[], "endblock")
            }
            Stmt::Import(import) => {
                let file = self.file(&import.expr, false);
                self.tag(import.span(), &format!("import {file} as {}", target(&import.name)));
            }
            Stmt::FromImport(import) => {
                let file = self.file(&import.expr, false);
                let names = import
                    .names
                    .iter()
                    .map(|(name, alias)| format!("{} as {}", target(name), target(alias.as_ref().unwrap_or(name))));
                self.tag(import.span(), &format!("from {file} import {}", names.collect::<Vec<_>>().join(", ")));
            }
            Stmt::Extends(extends) => {
                let file = self.file(&extends.name, false);
                self.tag(extends.span(), &format!("extends {file}"));
            }
            Stmt::Include(include) => {
                let file = self.file(&include.name, include.ignore_missing);
                self.tag(include.span(), &format!("include {file}"));
            }
            Stmt::Macro(definition) => {
                let head = format!("macro {}({})", definition.name, self.parameters(definition));
                self.block(definition.span(), &head, &definition.body, &[], "endmacro");
            }
            Stmt::CallBlock(block) => {
                let head = format!("call({}) {}", self.parameters(&block.macro_decl), self.call(&block.call));
                self.block(block.span(), &head, &block.macro_decl.body, &[], "endcall");
            }
            Stmt::Continue(jump) => self.tag(jump.span(), "continue"),
            Stmt::Break(jump) => self.tag(jump.span(), "break"),
            Stmt::Do(action) => {
                let call = self.call(&action.call);
                self.tag(action.span(), &format!("do {call}"));
            }
        }
    }

    fn assignment(&mut self, name: &Expr, value: &Expr) -> String {
        let value = self.expression(value);
        format!("{} = {}", target(name), self.changeable(value))
    }

    fn changeable(&self, expression: String) -> String {
        if self.mutates { expression + "|_changeable" } else { expression }
    }

    fn file(&mut self, name: &Expr, optional: bool) -> String {
        if !optional {
            let (line, positional) = (self.line(name.span()), vec![name.as_const()]);
            self.uses.push(Use { role: Role::Include, name: String::new(), line, positional, keywords: Vec::new() });
        }
        format!("{}|_file({optional})", self.expression(name))
    }

    fn parameters(&mut self, definition: &ast::Macro) -> String {
        let required = definition.args.len().saturating_sub(definition.defaults.len());
        let mut parameters: Vec<_> = definition.args.iter().map(target).collect();
        for (parameter, default) in parameters.iter_mut().skip(required).zip(&definition.defaults) {
            *parameter += &format!("={}", self.expression(default));
        }
        parameters.join(", ")
    }

    fn defined(&mut self, expression: &Expr) -> String {
        self.expression(expression) + "|_defined"
    }

    fn list(&mut self, items: &[Expr]) -> String {
        items.iter().map(|item| self.expression(item) + ",").collect()
    }

    /// The result binds at least as tightly as a filter.
    fn expression(&mut self, expression: &Expr) -> String {
        match expression {
            Expr::Var(variable) => variable.id.to_owned(),
            Expr::Const(constant) => match constant.value.as_str() {
                // Ansible templates a lookup's terms again, as in `lookup('file', '{{ name }}.txt')`. Here, only
                // what is written in the call is.
                Some(text) if self.in_lookup && text.contains("{{") && text.contains("}}") => {
                    double_quoted(text) + "|_template"
                }
                Some(text) => double_quoted(text),
                None => constant.value.to_string(),
            },
            Expr::Slice(slice) => {
                let bounds = [&slice.start, &slice.stop, &slice.step];
                let bounds = bounds.map(|bound| bound.as_ref().map(|bound| self.defined(bound)).unwrap_or_default());
                format!("({})[{}]", self.defined(&slice.expr), bounds.join(":"))
            }
            Expr::UnaryOp(operation) => match operation.op {
                UnaryOpKind::Not => format!("(not {})", self.defined(&operation.expr)),
                UnaryOpKind::Neg => format!("(-({}))", self.defined(&operation.expr)),
            },
            Expr::BinOp(operation) => match operator(operation.op) {
                word @ ("and" | "or") => {
                    format!("({} {word} {})", self.defined(&operation.left), self.expression(&operation.right))
                }
                symbol => self.operation(&operation.left, symbol, &operation.right),
            },
            Expr::Compare(chain) => {
                let operands = std::iter::once(&chain.expr).chain(chain.ops.iter().map(|link| &link.expr));
                let links =
                    operands.zip(&chain.ops).map(|(left, link)| self.operation(left, comparison(link.op), &link.expr));
                format!("({})", links.collect::<Vec<_>>().join(" and "))
            }
            Expr::IfExpr(choice) => {
                let otherwise = choice.false_expr.as_ref().map(|other| format!("else {}", self.expression(other)));
                let (value, test) = (self.expression(&choice.true_expr), self.defined(&choice.test_expr));
                format!("({value} if {test} {})", otherwise.unwrap_or_default())
            }
            Expr::Filter(filter) => {
                let input = filter.expr.as_ref().map(|input| self.expression(input)).unwrap_or_default();
                self.note(Role::Filter, filter.name, filter.span(), &filter.args);
                format!("{input}|_filter({},{})", double_quoted(filter.name), self.arguments(&filter.args))
            }
            Expr::Test(test) => {
                let input = self.expression(&test.expr);
                self.note(Role::Test, test.name, test.span(), &test.args);
                format!("{input}|_test({},{})", double_quoted(test.name), self.arguments(&test.args))
            }
            Expr::GetAttr(get) => format!("{}|_get(\"{}\",true)", self.expression(&get.expr), get.name),
            Expr::GetItem(get) => {
                let written = matches!(get.subscript_expr, Expr::Const(_));
                format!("{}|_get({},{written})", self.expression(&get.expr), self.expression(&get.subscript_expr))
            }
            Expr::Call(call) => self.call(call),
            Expr::List(list) => {
                let items = self.list(&list.items);
                self.changeable(format!("[{items}]"))
            }
            Expr::Tuple(tuple) => format!("({})", self.list(&tuple.items)),
            Expr::Map(map) => {
                let entries = map.keys.iter().zip(&map.values);
                let entries: String =
                    entries.map(|(key, value)| format!("{}:{},", self.defined(key), self.expression(value))).collect();
                self.changeable(format!("{{{entries}}}"))
            }
        }
    }

    fn operation(&mut self, left: &Expr, symbol: &str, right: &Expr) -> String {
        format!("{}|_operator(\"{symbol}\",{})", self.expression(left), self.expression(right))
    }

    fn call(&mut self, call: &ast::Spanned<ast::Call>) -> String {
        let callee = match &call.expr {
            Expr::Var(function) if matches!(function.id, "lookup" | "query" | "q") => {
                self.note(Role::Lookup, function.id, function.span(), &call.args);
                let terms = call.args.iter().take_while(|argument| matches!(argument, CallArg::Pos(_))).count();
                let outer = std::mem::replace(&mut self.in_lookup, true);
                let written = self.arguments(&call.args[..terms]);
                self.in_lookup = outer;
                return format!("{}({written}{})", function.id, self.arguments(&call.args[terms..]));
            }
            Expr::Var(function) => function.id.to_owned(),
            Expr::GetAttr(method) => format!("({}).{}", self.expression(&method.expr), method.name),
            other => format!("({})", self.expression(other)),
        };
        format!("{callee}({})", self.arguments(&call.args))
    }

    fn arguments(&mut self, arguments: &[CallArg]) -> String {
        let written = arguments.iter().map(|argument| match argument {
            CallArg::Pos(value) => format!("{},", self.expression(value)),
            CallArg::Kwarg(name, value) => format!("{name}={},", self.expression(value)),
            CallArg::PosSplat(values) => format!("*{},", self.defined(values)),
            CallArg::KwargSplat(values) => format!("**{},", self.defined(values)),
        });
        written.collect()
    }

    fn note(&mut self, role: Role, name: &str, span: Span, arguments: &[CallArg]) {
        let constant =
            |value: &Expr| if let Expr::Const(constant) = value { Some(constant.value.clone()) } else { None };
        let mut used =
            Use { role, name: name.to_owned(), line: self.line(span), positional: Vec::new(), keywords: Vec::new() };
        for argument in arguments {
            match argument {
                CallArg::Pos(value) => {
                    let partly = || Some(Value::from(format!("{}{{{{ }}}}", leading_text(value)?)));
                    used.positional.push(constant(value).or_else(partly));
                }
                CallArg::Kwarg(name, value) => used.keywords.push(((*name).to_owned(), constant(value))),
                CallArg::PosSplat(_) | CallArg::KwargSplat(_) => break,
            }
        }
        self.uses.push(used);
    }
}

/// What a concatenation is known to start with.
fn leading_text<'a>(expression: &'a Expr) -> Option<&'a str> {
    match expression {
        Expr::Const(constant) => constant.value.as_str(),
        Expr::BinOp(joined) if matches!(joined.op, BinOpKind::Add | BinOpKind::Concat) => leading_text(&joined.left),
        _ => None,
    }
}

/// What stands on the left of an assignment.
fn target(expression: &Expr) -> String {
    match expression {
        Expr::Var(variable) => variable.id.to_owned(),
        Expr::GetAttr(field) => format!("{}.{}", target(&field.expr), field.name),
        Expr::List(names) => format!("({})", names.items.iter().map(|name| target(name) + ",").collect::<String>()),
        _ => String::new(),
    }
}

fn operator(kind: BinOpKind) -> &'static str {
    match kind {
        BinOpKind::Eq => "==",
        BinOpKind::Ne => "!=",
        BinOpKind::Lt => "<",
        BinOpKind::Lte => "<=",
        BinOpKind::Gt => ">",
        BinOpKind::Gte => ">=",
        BinOpKind::ScAnd => "and",
        BinOpKind::ScOr => "or",
        BinOpKind::Add => "+",
        BinOpKind::Sub => "-",
        BinOpKind::Mul => "*",
        BinOpKind::Div => "/",
        BinOpKind::FloorDiv => "//",
        BinOpKind::Rem => "%",
        BinOpKind::Pow => "**",
        BinOpKind::Concat => "~",
        BinOpKind::In => "in",
    }
}

fn comparison(kind: CompareOpKind) -> &'static str {
    match kind {
        CompareOpKind::Eq => "==",
        CompareOpKind::Ne => "!=",
        CompareOpKind::Lt => "<",
        CompareOpKind::Lte => "<=",
        CompareOpKind::Gt => ">",
        CompareOpKind::Gte => ">=",
        CompareOpKind::In => "in",
        CompareOpKind::NotIn => "not in",
    }
}
