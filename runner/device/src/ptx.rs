//! The little that we need to know of NVIDIA's PTX.

pub struct Ptx<'a> {
    /// Such as `sm_90`.
    pub target: &'a str,
    text: &'a str,
}

impl<'a> Ptx<'a> {
    /// `None` for any other kind of code.
    pub fn parse(code: &'a [u8]) -> Option<Self> {
        let text = str::from_utf8(code).ok()?;
        let targets = text.lines().find_map(|line| line.trim_start().strip_prefix(".target"))?;
        Some(Self { target: targets.split([' ', '\t', ',']).find(|word| word.starts_with("sm_"))?, text })
    }

    /// Whether it has variables in device memory, which outlast a launch.
    pub fn has_variables(&self) -> bool {
        self.text.lines().any(|line| line.starts_with('.') && line.split(' ').any(|word| word == ".global"))
    }

    pub fn kernels(&self) -> impl Iterator<Item = &'a str> {
        let statements = self.text.lines().filter_map(|line| line.split("//").next());
        statements.filter_map(|line| line.split_once(".entry ")?.1.trim_start().split(['(', ' ']).next())
    }
}
