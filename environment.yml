# Everything that building and testing needs. The Makefile creates it in .toolchain/.
channels: [conda-forge]
dependencies:
  - rust=1.96.0
  - rust-std-wasm32-unknown-unknown=1.96.0
  - gcc=16.2.0
  - binutils=2.46.1
  - go-nocgo=1.26.3
  - clang-22=22.1.5
  - lld=22.1.6
  - git=2.56.0
  - nodejs=26.10.0
  # The testbed
  - kubernetes-server=1.34.3
  - kubernetes-client=1.34.3
  - etcd=3.4.16
  - crane=0.21.6
  - openssh=10.5p1
  - python=3.12.15
  - pytest=9.1.1
  - pytest-xdist=3.8.0
  - pytest-timeout=2.4.0
  - pyyaml=6.0.3
  - cryptography=50.0.2
  - bcrypt=5.0.0
  - firefox=157.0
  - geckodriver=0.37.1
  - selenium=4.51.0
  # Firefox links to these, and its package does not ask for them.
  - gtk3=3.24.52
  - alsa-lib=1.2.16.1
  - dbus=1.16.2
  # Linters
  - ruff=0.16.9
  - mypy=1.20.0
  - types-pyyaml=6.0.12.20260815
  # Peers that the tests compare with
  - prometheus=2.34.0
  - oras=1.2.3
  - cosign=3.0.4
  - kustomize=5.8.1
  - kubernetes-helm=4.2.0
