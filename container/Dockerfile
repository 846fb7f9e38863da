# devagent, with a machine for it to work in. Build it from the top of the repository.
ARG BASE=ubuntu:24.04

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
ARG FEATURES=""
RUN cargo install --locked --features "${FEATURES}" --path crates/cli --root /opt/devagent

# Commands in the sandbox see these programs, so add your projects' toolchains to PACKAGES.
FROM ${BASE} AS machine
ARG PACKAGES="build-essential curl gdb nodejs npm python3-pytest python3-venv"
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        bsdutils bubblewrap ca-certificates docker.io git iproute2 iptables rootlesskit slirp4netns uidmap ${PACKAGES} \
    && rm -rf /var/lib/apt/lists/*
# Ubuntu's chromium is a snap, which cannot run in a container. Playwright's build can.
ARG BROWSER=yes
RUN set -e; . /etc/os-release; \
    if [ "$BROWSER" != yes ]; then exit 0; fi; \
    if [ "$ID" = ubuntu ]; then \
        PLAYWRIGHT_BROWSERS_PATH=/opt/chromium npx --yes playwright-core@1.56.1 install --with-deps --no-shell chromium; \
        ln -s /opt/chromium/chromium-*/chrome-linux*/chrome /usr/local/bin/chromium; \
    else \
        apt-get update; \
        DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends chromium fonts-dejavu-core; \
    fi; \
    rm -rf /var/lib/apt/lists/* /root/.npm
# A volume takes its folder's mode, and the user's id is not known yet.
RUN mkdir -m 1777 /home/dev /projects \
    && useradd --uid 2375 --user-group --create-home --home-dir /var/lib/engine engine \
    && install -d -o engine -g engine /socket /run/engine
COPY container/engine /usr/local/bin/engine
ENV HOME=/home/dev LANG=C.UTF-8
WORKDIR /projects
USER 1000:1000
CMD ["devagent", "serve", "--no-open"]

FROM machine
COPY --from=build /opt/devagent/bin/devagent /usr/local/bin/devagent
