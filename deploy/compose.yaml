# `testbed` sets the variables, and extends `node` into node1, node2 and so on.
services:
  node:
    image: ${TESTBED_IMAGE}
    environment: [TESTBED_NODES, TESTBED_SLURM, TESTBED_UID]
    working_dir: ${TESTBED_FOLDER}
    volumes:
      - keys:/keys
      - type: bind
        source: ${TESTBED_FOLDER}
        target: ${TESTBED_FOLDER}
    # Lets root inject faults into the container's own network, with nftables.
    cap_add: [NET_ADMIN]
    stop_grace_period: 1s

  # Makes the keys, and runs the launcher and Slurm's controller.
  head:
    extends: {service: node}
    hostname: head

networks:
  default:
    internal: true

volumes:
  keys:
    driver_opts: {type: tmpfs, device: tmpfs, o: mode=700}
