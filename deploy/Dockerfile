# A node of the testbed: sshd, Slurm, and the smpi commands of the machine that builds it.
# `testbed` builds it, from a folder that holds node.sh and those commands in bin/.
ARG BASE=debian:trixie-slim
FROM $BASE

ARG PACKAGES=
# Installing these packages makes keys, which must not stay in an image.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        munge openssh-client openssh-server slurm-client slurmctld slurmd tini $PACKAGES \
    && rm -rf /etc/ssh/ssh_host_* /etc/munge/munge.key /var/lib/apt/lists/*

COPY node.sh bin/ /usr/local/bin/
# Fails if the base's C library is older than the one that the commands were built with.
RUN smpi-launch --version

ENTRYPOINT ["tini", "--", "node.sh"]
