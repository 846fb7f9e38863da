# devagent in a container, beside a Docker engine of its own. docs/container.md says how to use it.
name: devagent

services:
  devagent:
    build:
      context: ..
      dockerfile: container/Dockerfile
    image: devagent
    init: true
    user: ${OWNER:-1000:1000}
    # The group that may use the engine's socket.
    group_add: ["2375"]
    # The server binds to loopback only, and each preview takes a port of its own.
    network_mode: host
    # bubblewrap makes namespaces and mounts a fresh /proc. It needs no capability for that.
    cap_drop: [ALL]
    security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined, no-new-privileges]
    environment:
      XDG_CONFIG_HOME: /etc/xdg
      DOCKER_HOST: unix:///run/engine/docker.sock
      DEVAGENT_MODEL:
      DEVAGENT_BASE_URL:
      ANTHROPIC_API_KEY:
      OPENAI_API_KEY:
      OPENROUTER_API_KEY:
      GITHUB_TOKEN:
    volumes:
      - ${PROJECTS:?set PROJECTS to the folder that holds your repositories}:/projects
      - home:/home/dev
      - socket:/run/engine
    configs:
      - source: settings
        target: /etc/xdg/devagent/config.toml

  # It has none of your files or keys, and your machine's own engine is never mounted.
  engine:
    profiles: [engine]
    image: devagent
    pull_policy: never
    depends_on: [devagent]
    init: true
    user: engine
    # The engine itself has no capability. newuidmap needs this one to give it a range of ids.
    cap_add: [SYS_ADMIN]
    security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
    devices: [/dev/net/tun]
    command: [engine]
    volumes:
      - images:/var/lib/engine
      - socket:/socket

configs:
  settings:
    file: config.toml

volumes:
  home:
  images:
  socket:
