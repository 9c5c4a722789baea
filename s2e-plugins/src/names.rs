//! What the built-in plugins are called here, and in S2E.

pub const COVERAGE: &str = "coverage";
pub const FORK_LIMITER: &str = "fork-limiter";
pub const FUNCTION_MONITOR: &str = "function-monitor";
pub const GUEST: &str = "guest";
pub const HEAP_CHECKER: &str = "heap-checker";
pub const HOST_FILES: &str = "host-files";
pub const MERGE_GROUPS: &str = "merge-groups";
pub const STATS: &str = "stats";
pub const TRACER: &str = "tracer";

/// Our name for a plugin that S2E may know by another.
pub fn ours(name: &str) -> &str {
    match name {
        "BaseInstructions" => GUEST,
        "ExecutionTracer" => TRACER,
        "ForkLimiter" => FORK_LIMITER,
        "FunctionMonitor" => FUNCTION_MONITOR,
        "HostFiles" => HOST_FILES,
        "MergingSearcher" => MERGE_GROUPS,
        "StatsTracker" => STATS,
        "TranslationBlockCoverage" => COVERAGE,
        other => other,
    }
}
