//! Renders gates, comparisons and history.
