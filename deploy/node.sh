#!/bin/bash
# Starts one container of the testbed. The head makes fresh keys, and the nodes wait for them.
set -euo pipefail

make_keys() {
    ssh-keygen -q -t ed25519 -N '' -f /keys/user
    ssh-keygen -q -t ed25519 -N '' -f /keys/host
    head -c 1024 /dev/urandom >/keys/munge
    touch /keys/ready
}

# The user has the id of the one outside, who so owns the files that the job writes.
set_up_user() {
    getent passwd "$TESTBED_UID" >/dev/null ||
        useradd --create-home --password '*' --uid "$TESTBED_UID" user
    local home
    home=$(getent passwd "$TESTBED_UID" | cut -d: -f6)
    install -d -o "$TESTBED_UID" "$home"
    install -d -o "$TESTBED_UID" -m 700 /run/login
    install -o "$TESTBED_UID" -m 600 /keys/user /keys/user.pub /run/login
    echo "* $(cat /keys/host.pub)" >/etc/ssh/ssh_known_hosts
    echo 'IdentityFile /run/login/user' >/etc/ssh/ssh_config.d/testbed.conf
}

start_slurm() {
    cat >/etc/slurm/slurm.conf <<CONF
ClusterName=testbed
SlurmctldHost=head
SlurmUser=root
StateSaveLocation=/var/spool/slurmctld
SlurmdSpoolDir=/var/spool/slurmd
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MailProg=/bin/true
ReturnToService=2
SlurmdParameters=config_overrides
NodeName=node[1-$TESTBED_NODES] CPUs=64
PartitionName=all Nodes=ALL Default=YES
CONF
    echo CgroupPlugin=disabled >/etc/slurm/cgroup.conf
    install -o munge -m 400 /keys/munge /etc/munge/munge.key
    install -d -o munge /run/munge
    mkdir -p /var/spool/slurmctld /var/spool/slurmd
    runuser -u munge -- munged --force
    if [ "$HOSTNAME" = head ]; then
        # The controller gives up on a node whose name does not resolve yet.
        for node in $(seq "$TESTBED_NODES"); do
            until getent hosts "node$node" >/dev/null; do sleep 0.1; done
        done
        slurmctld
    else
        until scontrol ping >/dev/null 2>&1; do sleep 0.2; done
        slurmd
    fi
}

if [ "$HOSTNAME" = head ] && [ ! -e /keys/ready ]; then make_keys; fi
until [ -e /keys/ready ]; do sleep 0.1; done
set_up_user
if [ "$TESTBED_SLURM" = yes ]; then start_slurm; fi
mkdir -p /run/sshd
exec /usr/sbin/sshd -D -e -h /keys/host \
    -o PasswordAuthentication=no -o AuthorizedKeysFile=/run/login/user.pub
