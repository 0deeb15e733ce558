//! Files as people save them, the limits on them, and the schemas and pages that describe them.

mod forms;
mod generated;
mod limits;
mod schemas;
