//! What to do about a run that is incomplete.

use s2e_core::StopReason;

/// What a user of the command line can do about paths that were left for `reason`.
pub fn advice(reason: StopReason) -> &'static str {
    use StopReason::*;
    match reason {
        UnsupportedInstruction => {
            "Skip the function with --stub, or build without the instruction. Newer vector ones come from -march."
        }
        UnsupportedSyscall => "Skip the function that makes the call with --stub, or drop these paths with --avoid.",
        SymbolicCode => "The program runs its input as code. Fix those bytes with a pattern.",
        SolverTimeout => "Raise --solver-timeout, or make fewer bytes symbolic.",
        TooManyValues => "Narrow the input with --charset or a pattern.",
        PastArgument => "The program does not stop at the argument's end. Make it longer, or use --sym-arg-pattern.",
        ControlsPc => "One crash stands for all the targets of the jump. Fix it, and run again.",
        Hang => "Raise --max-instructions if these paths are only slow.",
        OutOfPeers => "This is how a server's paths end. Each --sym-socket adds one more peer for it to serve.",
        Avoided => "These are the paths that --avoid and --avoid-output dropped.",
        Bug => "These paths end at a bug that a checker found, and are listed with the crashes.",
        ForkVetoed => "These forks followed one side only. Raise the limit, or let the program enable forking.",
        Pinned => "Other values of these symbolic bytes were not explored.",
        Diverged => "A file or a plugin did not behave the same for all workers. Run with -j 1.",
        KillsWorkers => "The rest was explored without these. `s2e resume` tries them again.",
        Timeout => "Raise --timeout, make fewer bytes symbolic, or prune with --avoid.",
        PathLimit => "Raise --max-paths.",
        MemoryLimit => "Raise --max-memory, or use --search dfs, which keeps the fewest paths waiting.",
        Found => "The run ends with the first path that meets a goal.",
        Interrupted => "All that was found until then is written.",
        _ => "See \"shortfalls\" in summary.json.",
    }
}
