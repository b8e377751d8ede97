//! The flags of other launchers that are not ours by the same name, and what becomes of each.
//!
//! The table covers the MPI standard's `mpiexec`, Hydra (MPICH 4), Open MPI 4.1 and 5, Cray's PALS
//! and `smpirun`. A flag that is neither here nor ours is an error.

use Treatment::{Ignore, Redundant, Refuse, Translate};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Treatment {
    /// It stands for this flag of ours, with its value in place of `{}`.
    Translate(&'static str),
    /// It asks for what we always do.
    Redundant,
    /// It cannot change a result, and gets a warning.
    Ignore,
    /// It could change a result, and is an error. The text says why, or what to use.
    Refuse(&'static str),
}

/// Names without their dashes, how many values they take, and their treatment.
#[rustfmt::skip]
pub const FLAGS: &[(&str, usize, Treatment)] = &[
    // Ranks and machines
    ("c", 1, Translate("np={}")),
    ("hostlist machine machinelist", 1, Translate("hosts={}")),
    ("default-hostfile", 1, Translate("machines={}")),
    ("perhost", 1, Translate("ppn={}")),
    ("pernode", 0, Translate("ppn=1")),
    ("npersocket", 1, Translate("map-by=ppr:{}:socket")),
    ("ppr", 1, Translate("map-by=ppr:{}")),
    ("bynode", 0, Translate("map-by=node")),
    ("byslot", 0, Translate("map-by=slot")),
    ("skip-launch-node", 0, Translate("nolocal")),
    ("bootstrap", 1, Translate("launcher={}")),
    ("bootstrap-exec", 1, Translate("launcher-exec={}")),
    ("oversubscribe allow-run-as-root", 0, Redundant),
    ("order-nodes rank-by max-vm-size", 1, Ignore),
    ("rankfile rf rankmap", 1, Refuse("list the hosts in the order of the ranks, with -hostfile")),
    ("soft", 1, Refuse("give the exact number of ranks with -n")),
    ("arch", 1, Refuse("name the machines with -host")),
    ("file", 1, Refuse("use -configfile")),

    // Binding, and the hardware of the real machines
    ("bind-to binding cpu-bind mem-bind membind depth cpu-list cpu-set cpus-per-proc cpus-per-rank \
      topolib cartofile cf", 1, Ignore),
    ("bind-to-core bind-to-socket bycore use-hwthread-cpus report-bindings", 0, Ignore),
    ("gpus-per-proc gpu-bind", 1, Refuse("set CUDA_VISIBLE_DEVICES from SMPI_RANK in a -wrapper")),

    // The environment of the ranks
    ("genvall", 0, Redundant),
    ("enable-x disable-x noprefix preload-binary s transfer no-transfer", 0, Ignore),
    ("prefix tmpdir memory-alloc-kinds", 1, Ignore),
    ("preload-files", 1, Refuse("nothing is copied to other machines")),
    ("set-cwd-to-session-dir", 0, Refuse("use -wdir")),
    ("tune", 1, Refuse("give the file's variables with -x")),
    ("umask rlimits", 1, Refuse("set it in your shell, or in a -wrapper")),
    ("index-argv-by-rank", 0, Refuse("read SMPI_RANK")),
    ("initial-errhandler", 1, Refuse("errors are fatal until the program sets a handler")),
    ("pset", 1, Refuse("the only process sets are the standard's")),
    ("fwd-environment forward-environment", 0, Redundant),

    // Input and output
    ("label", 0, Translate("tag-output")),
    ("output-directory", 1, Translate("output-filename={}")),
    ("outfile", 1, Translate("outfile-pattern={}")),
    ("errfile", 1, Translate("errfile-pattern={}")),
    ("line-buffer", 0, Redundant),
    ("timestamp-output no-line-buffer quiet q parseable parsable p no-aggregate-help", 0, Ignore),
    ("stream-buffering", 1, Ignore),
    ("prepend-pattern", 1, Refuse("use --tag-output")),
    ("output-from", 1, Refuse("use -outfile-pattern")),
    ("xml", 0, Refuse("--json writes a summary")),
    ("xml-file", 1, Refuse("--json writes a summary")),
    ("xterm", 1, Refuse("use --output-filename")),

    // Failures
    ("enable-auto-cleanup disable-recovery abort-on-failure", 0, Redundant),
    ("disable-auto-cleanup enable-recovery continuous no-abort-on-failure report-child-jobs-separately",
     0, Refuse("a process that fails always ends the job")),
    ("max-restarts with-ft", 1, Refuse("a process that fails always ends the job")),
    ("spawn-timeout forward-signals", 1, Ignore),

    // Reports and debugging
    ("display-map", 0, Translate("map")),
    ("info git-version", 0, Translate("version")),
    ("analyze", 0, Translate("cfg=smpi/display-timing:yes")),
    ("display-allocation display-devel-allocation display-devel-map display-diffable-map \
      display-topo display-comm display-comm-finalize output-proctable show-progress \
      print-all-exitcodes profile get-stack-traces report-state-on-timeout \
      d debug-devel debug-daemons debug-daemons-file leave-session-attached", 0, Ignore),
    ("display debugger", 1, Ignore),
    ("tv gdb lldb vgdb stop-on-exec stop-in-init stop-in-app",
     0, Refuse("--debug RANK runs a rank under gdb")),
    ("report-pid report-uri report-events procinfo-file", 1, Refuse("--verbose prints the process ids")),
    ("do-not-launch", 0, Refuse("`smpi platform` shows the hosts of the ranks")),

    // The other launchers' own daemons and libraries
    ("mca gmca omca gomca prtemca pmixmca", 2, Ignore),
    ("am amca personality launch-agent demux localhost pmi", 1, Ignore),
    ("novm use-regexp do-not-resolve fwd-mpirun-port enable-instant-on-support pmi-port \
      disable-hostname-propagation enable-hostname-propagation \
      no-vni single-node-vni sstartup no-sstartup exclusive shared", 0, Ignore),
    ("runtime-options rtos", 1, Refuse("--help lists what can be chosen here")),
    ("dvm terminate", 0, Refuse("no daemon outlives a job")),
    ("hnp ompi-server nameserver", 1, Refuse("two jobs cannot connect")),

    // smpirun
    ("foreground keep-temps no-privatize trace trace-grouped trace-resource trace-ti trace-viva", 0, Ignore),
    ("log trace-comment trace-comment-file trace-file", 1, Ignore),
];

/// The directives of Open MPI 5's `--output`, as flags of ours.
pub const OUTPUT_DIRECTIVES: &[(&str, &str)] = &[
    ("tag", "tag-output"),
    ("rank", "tag-output"),
    ("merge", "merge-stderr-to-stdout"),
    ("merge-stderr-to-stdout", "merge-stderr-to-stdout"),
    ("dir", "output-filename={}"),
    ("directory", "output-filename={}"),
];

/// How many values the flag takes, and its treatment.
pub fn find(name: &str) -> Option<(usize, Treatment)> {
    let is_listed = |names: &str| names.split(' ').any(|listed| listed == name);
    let (_, values, treatment) = FLAGS.iter().find(|(names, ..)| is_listed(names))?;
    Some((*values, *treatment))
}

/// The flags of ours that an MCA parameter stands for. The other parameters choose among Open
/// MPI's components and tune them, which changes no result here.
pub fn translate_mca(name: &str, value: &str) -> Option<Vec<String>> {
    match (name, value) {
        ("mca_base_env_list", _) => {
            let variables = value.split(';').filter(|variable| !variable.is_empty());
            Some(variables.map(|variable| format!("x={variable}")).collect())
        }
        ("rmaps_base_mapping_policy" | "rmaps_default_mapping_policy", _) | ("rmaps", "seq") => {
            Some(vec![format!("map-by={value}")])
        }
        ("orte_default_hostfile" | "prte_default_hostfile", _) => {
            Some(vec![format!("machines={value}")])
        }
        _ => None,
    }
}
