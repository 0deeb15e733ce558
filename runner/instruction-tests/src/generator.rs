//! Writes random C++ programs. Each statement stores what it computed in a row of its own.

use crate::Random;

use crate::inputs::{self, Kind, ROWS_PER_KIND};
use crate::operations::{COMPARISONS, FLOAT_CONSTANTS, INTEGER_CONSTANTS, TYPES, Type};

const KERNEL_ROWS: usize = 45;
const FUNCTIONS: usize = 2;
const DEEPEST_BLOCK: usize = 2;

struct Variable {
    name: String,
    of: &'static Type,
    /// Built from values that a whole workgroup shares, so that the scalar unit may compute it.
    is_uniform: bool,
}

struct Generator {
    random: Random,
    text: String,
    scope: Vec<Variable>,
    rows: usize,
    /// Whether the expression being written may use only uniform values.
    uniform: bool,
}

pub fn program(seed: u64) -> String {
    let text = "#include \"operations.h\"\n".to_owned();
    let mut generator = Generator { random: Random(seed), text, scope: Vec::new(), rows: 0, uniform: false };
    (0..FUNCTIONS).for_each(|number| generator.function(number));
    generator.kernel();
    generator.text
}

fn named(name: &str) -> &'static Type {
    TYPES.iter().find(|known| known.name == name).unwrap()
}

impl Generator {
    fn line(&mut self, line: impl AsRef<str>) {
        self.text += line.as_ref();
        self.text.push('\n');
    }

    fn function(&mut self, number: usize) {
        self.line(format!(
            "CALLED u64 function{number}(const u64 *in, u64 *out, u32 thread, u32 group, u64 a, f32 b) {{"
        ));
        for (name, of) in [("a", "u64"), ("b", "f32")] {
            self.scope.push(Variable { name: name.to_owned(), of: named(of), is_uniform: false });
        }
        (0..2).for_each(|_| self.statement(DEEPEST_BLOCK - 1));
        let result = self.expression(named("u64"), 2);
        self.line(format!("return {result};\n}}"));
        self.scope.clear();
    }

    fn kernel(&mut self) {
        // Few registers bring spills, to scratch and to accumulation registers.
        let limit = self.random.pick(&["", "FEW_REGISTERS"]);
        self.line(format!("KERNEL {limit} test(const u64 *__restrict in, u64 *__restrict out, u64 salt) {{"));
        self.line("u32 group = GROUP, thread = group * GROUP_SIZE + THREAD;");
        self.scope.push(Variable { name: "salt".to_owned(), of: named("u64"), is_uniform: true });
        while self.rows < KERNEL_ROWS {
            self.statement(0);
        }
        let condition = self.condition(1);
        self.line(format!("if ({condition}) return;"));
        // Using every variable again keeps them all alive.
        let terms: Vec<_> = self.scope.iter().map(|variable| format!("to_bits({})", variable.name)).collect();
        self.store(&terms.join(" + "));
        self.line("}");
    }

    fn store(&mut self, value: &str) {
        self.line(format!("out[{} * ROW + thread] = to_bits({value});", self.rows));
        self.rows += 1;
    }

    fn declare(&mut self, of: &'static Type, value: &str) {
        let name = format!("v{}", self.rows);
        self.line(format!("{} {name} = {value};", of.name));
        self.store(&name);
        self.scope.push(Variable { name, of, is_uniform: self.uniform });
    }

    fn statement(&mut self, depth: usize) {
        self.uniform = self.random.one_in(3);
        let of = self.any_type();
        match self.random.below(if depth < DEEPEST_BLOCK { 30 } else { 25 }) {
            0 => self.array(of),
            1 if depth == 0 => self.call(),
            2..=9 if depth > 0 && !self.scope.is_empty() => self.assignment(),
            25 | 26 => self.branch(depth),
            27 | 28 => self.repetition(depth),
            29 => self.switch(depth),
            _ => {
                let value = self.operation(of, 2);
                self.declare(of, &value);
            }
        }
    }

    fn assignment(&mut self) {
        let index = self.random.below(self.scope.len());
        self.uniform = self.scope[index].is_uniform;
        let (name, value) = (self.scope[index].name.clone(), self.operation(self.scope[index].of, 1));
        self.line(format!("{name} = {value};"));
        self.store(&name);
    }

    fn block(&mut self, opening: &str, depth: usize, closing: &str) {
        let outer = self.scope.len();
        self.line(format!("{opening} {{"));
        (0..=self.random.below(2)).for_each(|_| self.statement(depth + 1));
        self.line(format!("{closing}}}"));
        self.scope.truncate(outer);
    }

    fn branch(&mut self, depth: usize) {
        let condition = self.condition(1);
        self.block(&format!("if ({condition})"), depth, "");
        if self.random.one_in(2) {
            self.block("else", depth, "");
        }
    }

    fn repetition(&mut self, depth: usize) {
        let (count, leave, skip) = (self.expression(named("u32"), 0), self.condition(0), self.condition(0));
        let name = format!("i{depth}");
        self.line(format!("for (u32 k = 0, end = {count} % 7; k < end; k++) {{\nu32 {name} = k;"));
        self.scope.push(Variable { name, of: named("u32"), is_uniform: self.uniform });
        self.block("", depth, &format!("if ({leave}) break;\nif ({skip}) continue;\n"));
        self.assignment();
        self.scope.pop();
        self.line("}");
    }

    fn switch(&mut self, depth: usize) {
        let selector = self.expression(named("u32"), 0);
        self.line(format!("switch ({selector} % 5) {{"));
        for label in ["case 0:", "case 3: case 4:", "default:"] {
            let closing = self.random.pick(&["break;", "break;", ""]);
            self.block(label, DEEPEST_BLOCK.max(depth), closing);
        }
        self.line("}");
    }

    /// Small arrays stay in registers, and large ones go to scratch.
    fn array(&mut self, of: &'static Type) {
        let (name, length) = (format!("array{}", self.rows), self.random.pick(&[3, 8, 16, 16, 90]));
        let of = if self.random.one_in(2) { named("u32") } else { of };
        let [written, read] = [(); 2].map(|()| self.expression(named("u32"), 0));
        self.uniform = false;
        let (value, row) = (self.expression(of, 1), of.kind as usize * ROWS_PER_KIND);
        self.line(format!("{} {name}[{length}];", of.name));
        self.line(format!("for (u32 k = 0; k < {length}; k++) {name}[k] = {};", load(of, row, "thread + k")));
        self.line(format!("{name}[{written} % {length}] = {value};"));
        self.declare(of, &format!("{name}[{read} % {length}]"));
    }

    fn call(&mut self) {
        let callee = if self.random.one_in(2) {
            format!("({} ? function0 : function1)", self.condition(0))
        } else {
            format!("function{}", self.random.below(FUNCTIONS))
        };
        self.uniform = false;
        let [a, b] = ["u64", "f32"].map(|name| self.expression(named(name), 1));
        self.declare(named("u64"), &format!("{callee}(in, out, thread, group, {a}, {b})"));
    }

    fn any_type(&mut self) -> &'static Type {
        &TYPES[self.random.below(TYPES.len())]
    }

    fn condition(&mut self, depth: usize) -> String {
        let of = std::iter::repeat_with(|| self.any_type()).find(|of| !of.is_vector()).unwrap();
        let pattern = self.random.pick(COMPARISONS);
        format!("({})", self.fill(pattern, of, depth))
    }

    fn expression(&mut self, of: &'static Type, depth: usize) -> String {
        if depth > 0 && self.random.one_in(3) {
            return self.operation(of, depth);
        }
        let fits =
            |variable: &&Variable| variable.of.name == of.name && (variable.is_uniform || !self.uniform);
        let names: Vec<_> = self.scope.iter().filter(fits).map(|variable| variable.name.clone()).collect();
        match self.random.below(10) {
            0 => self.constant(of),
            1..=4 if !names.is_empty() => self.random.pick(&names),
            choice => {
                let row = of.kind as usize * ROWS_PER_KIND + self.random.below(ROWS_PER_KIND);
                load(of, row, if self.uniform || choice == 9 { "group" } else { "thread" })
            }
        }
    }

    fn operation(&mut self, of: &'static Type, depth: usize) -> String {
        let pattern = self.random.pick(&of.patterns.concat());
        format!("{}({})", of.name, self.fill(pattern, of, depth - 1))
    }

    fn constant(&mut self, of: &Type) -> String {
        let value = match of.kind {
            Kind::Integer if self.random.one_in(3) => {
                format!("{:#x}", inputs::word(of.kind, &mut self.random))
            }
            Kind::Integer => self.random.pick(INTEGER_CONSTANTS).to_owned(),
            _ => self.random.pick(FLOAT_CONSTANTS).to_owned() + if of.name == "f64" { "" } else { "f" },
        };
        let element = of.name.split('x').next().unwrap();
        format!("{}({element}({value}))", of.name)
    }

    fn fill(&mut self, pattern: &str, of: &'static Type, depth: usize) -> String {
        let (mut text, mut rest) = (String::new(), pattern);
        while let Some(letter) = rest.chars().next() {
            rest = &rest[letter.len_utf8()..];
            text += &match letter {
                '$' => self.expression(of, depth),
                '#' => self.constant(of),
                '@' => self.random.below(of.bits).to_string(),
                '§' => of.name.to_owned(),
                '?' => format!("{} ? {}", self.condition(depth), self.fill("$ : $", of, depth)),
                '{' if !rest.starts_with('{') => {
                    let name;
                    (name, rest) = rest.split_once('}').unwrap();
                    self.expression(named(name), depth)
                }
                other => other.to_string(),
            };
        }
        text
    }
}

fn load(of: &Type, row: usize, column: &str) -> String {
    format!("from_bits<{}>(in[{row} * ROW + {column}])", of.name)
}
