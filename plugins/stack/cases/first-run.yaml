apiVersion: wasmop.dev/v1alpha1
kind: Case
parent: ../../../registry-examples/stack/stack.yaml
sources:
  - {url: "https://git.example.com/infra/nginx", folder: program}
objects:
  - {apiVersion: v1, kind: Secret, metadata: {name: pulumi-api-secret}, stringData: {accessToken: not-a-real-token}}
expect:
  objects:
  - mode: create
    object:
      apiVersion: batch/v1
      kind: Job
      metadata:
        annotations:
          stack.wasmop.dev/run: "{\"cancelled\":false,\"goal\":{\"commit\":\"1111111111111111111111111111111111111111\",\"generation\":1,\"operation\":\"up\",\"request\":\"\"},\"name\":\"nginx-1df3bd-1\",\"number\":1,\"project\":{\"name\":\"nginx\",\"runtime\":\"yaml\"},\"started\":\"2026-01-01T00:00:00Z\",\"unlock\":false,\"v\":1}"
        labels:
          app.kubernetes.io/name: pulumi
          stack.wasmop.dev/name: nginx
        name: nginx-1df3bd-1
        namespace: default
      spec:
        activeDeadlineSeconds: 3600
        backoffLimit: 0
        template:
          metadata:
            annotations:
              cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
            labels:
              app.kubernetes.io/name: pulumi
              stack.wasmop.dev/name: nginx
          spec:
            containers:
            - args:
              - operation=up
              - stack=example/nginx/dev
              - create=true
              - repository=https://git.example.com/infra/nginx
              - commit=1111111111111111111111111111111111111111
              - folder=
              - config=replicas=1
              command:
              - bash
              - -p
              - -c
              - |
                # One run of a Stack. Each argument is NAME=VALUE, and no value is ever evaluated.
                # Lines that start with [wasmop/1] are read back from the log.
                # Variables start with _, so that none replaces one that is meant for the program.
                set -euo pipefail
                exec 2>&1

                declare -A _in=()
                _config=() _secrets=() _targets=() _options=()
                for _word; do
                  case ${_word%%=*} in
                    config) _config+=("--plaintext=${_word#*=}") ;;
                    secret) _secrets+=("${_word#*=}") ;;
                    target) _targets+=("--target=${_word#*=}") ;;
                    option) _options+=("${_word#*=}") ;;
                    *) _in[${_word%%=*}]=${_word#*=} ;;
                  esac
                done
                _step=start _child='' _follower=''
                _stack=--stack=${_in[stack]}
                _work=$$(mktemp -d "$PWD/run.XXXXXX")
                : >"$_work/printed"
                [[ -w ${HOME-} ]] || export HOME=$_work
                # By itself Pulumi takes the home of the account, which an image may not have.
                export PULUMI_HOME=${PULUMI_HOME:-$HOME/.pulumi}
                for _word in "${!WASMOP_SECRET_@}"; do export -n "$_word"; done

                say() { printf '\n[wasmop/1] %s\n' "$*"; }
                step() { _step=$1; say step "$1"; }

                # In the background, or bash would hold back a signal until the command had ended.
                run() {
                  local _status=0
                  : >"$_work/printed"
                  "$@" >>"$_work/printed" 2>&1 &
                  _child=$!
                  tail -n +1 -s 0.1 -f --pid="$_child" "$_work/printed" &
                  _follower=$!
                  wait "$_child" || _status=$?
                  wait "$_follower"
                  _child=''
                  return "$_status"
                }

                # Pulumi finishes its current steps, saves the state and releases its lock.
                stop() {
                  if [[ $_child ]]; then
                    kill -TERM "$_child" || true
                    wait "$_child" "$_follower" || true
                  fi
                  exit 143
                }

                finish() {
                  local _status=$? _link
                  _link=$$(sed -nE '/^(View Live|View in Browser[^:]*|Permalink): http/{s/^[^:]*: //p;q}' "$_work/printed")
                  [[ -z $_link ]] || say permalink "$_link"
                  ((_status == 0)) || say failed "$_step"
                }
                trap stop TERM INT
                trap finish EXIT

                fetch() {
                  run env GIT_TERMINAL_PROMPT=0 GIT_ALLOW_PROTOCOL=https:http:ssh:git GIT_SSH="$_work/git/ssh" \
                    GIT_SSH_VARIANT=ssh SSH_ASKPASS="$_work/git/password" SSH_ASKPASS_REQUIRE=force \
                    git fetch --quiet "$@"
                }

                checkout() {
                  mkdir -m 700 "$_work/git"
                  printf '%s\n' "${_in[known-hosts]-}" >"$_work/git/known_hosts"
                  (umask 077 && printf '%s\n' "${WASMOP_GIT_KEY-}" | tr -d '\r' >"$_work/git/key")
                  cat >"$_work/git/password" <<'END'
                #!/bin/sh
                printf '%s\n' "$WASMOP_GIT_PASSWORD"
                END
                  cat >"$_work/git/ssh" <<'END'
                #!/bin/sh
                cd "${0%/*}" || exit
                [ -z "$WASMOP_GIT_KEY" ] || set -- -i key -o PreferredAuthentications=publickey "$@"
                case $* in *@*) ;; *) set -- -l "${WASMOP_GIT_USERNAME:-git}" "$@" ;; esac
                exec ssh -F none -o StrictHostKeyChecking=yes -o UserKnownHostsFile=known_hosts \
                  -o IdentitiesOnly=yes -o NumberOfPasswordPrompts=1 "$@"
                END
                  chmod 700 "$_work/git/password" "$_work/git/ssh"

                  git -c init.defaultBranch=main init --quiet "$_work/project"
                  cd "$_work/project"
                  git remote add -- origin "${_in[repository]}"
                  # Only this origin gets the password, wherever it redirects to.
                  if [[ ${WASMOP_GIT_PASSWORD-} && ${_in[repository]} =~ ^https?://[^/]+ ]]; then
                    git config "credential.${BASH_REMATCH[0]}.helper" \
                      '!f() { printf "%s\n" "username=${WASMOP_GIT_USERNAME:-x-access-token}" "password=$WASMOP_GIT_PASSWORD" | grep .; }; f'
                  fi
                  # Some servers send no commit that is not the tip of a ref.
                  fetch ${_in[shallow]:+--depth=1} -- origin "${_in[commit]}" || fetch -- origin '+refs/*:refs/fetched/*'
                  git checkout --quiet --detach "${_in[commit]}" --
                  rm -r "$_work/git"
                  cd "./${_in[folder]}"
                }

                configure() {
                  local _index _variable
                  ((${#_config[@]} == 0)) || pulumi config set-all --non-interactive "$_stack" "${_config[@]}"
                  [[ -z ${_in[config-json]-} ]] || pulumi config set-all --non-interactive "$_stack" "--json=${_in[config-json]}"
                  for _index in "${!_secrets[@]}"; do
                    _variable=WASMOP_SECRET_$_index
                    # Pulumi takes one newline off.
                    printf '%s\n' "${!_variable}" | pulumi config set --non-interactive "$_stack" --secret -- "${_secrets[_index]}"
                  done
                }

                if [[ ${_in[project]-} ]]; then
                  mkdir "$_work/project"
                  cd "$_work/project"
                  printf '%s\n' "${_in[project]}" >Pulumi.yaml
                else
                  step checkout
                  checkout
                  unset "${!WASMOP_GIT_@}"
                  step install
                  # Plugins are fetched when they are needed, unless the environment forbids that.
                  run pulumi install --non-interactive --no-plugins
                fi

                step select
                if [[ ${PULUMI_BACKEND_URL-} =~ ^file://(/[^?]*) ]]; then mkdir -p "${BASH_REMATCH[1]}"; fi
                pulumi stack select --non-interactive "$_stack" ${_in[create]:+--create} \
                  ${_in[secrets-provider]:+"--secrets-provider=${_in[secrets-provider]}"}
                # Pulumi Cloud refuses if there is nothing to cancel. A lock that stays fails the update.
                [[ -z ${_in[unlock]-} ]] || pulumi cancel --non-interactive --yes "$_stack" || true

                step config
                configure

                _common=(--non-interactive --yes --skip-preview --suppress-outputs --color=never "$_stack" "${_targets[@]}")
                if [[ ${_in[expect-no-changes]-} ]]; then
                  step refresh
                  run pulumi refresh "${_common[@]}" --expect-no-changes
                fi
                step "${_in[operation]}"
                run pulumi "${_in[operation]}" "${_common[@]}" "${_options[@]}"

                if [[ ${_in[operation]} == up ]]; then
                  # The update has succeeded, whether or not its outputs can be read.
                  step outputs
                  if pulumi stack output --non-interactive --json "$_stack" >"$_work/outputs"; then
                    say outputs "$$(sed 's/^ *//' "$_work/outputs" | tr -d '\n')"
                  fi
                fi
              - run
              env:
              - name: PULUMI_SKIP_UPDATE_CHECK
                value: "true"
              - name: PULUMI_FALLBACK_TO_STATE_SECRETS_MANAGER
                value: "true"
              - name: PULUMI_ACCESS_TOKEN
                valueFrom:
                  secretKeyRef:
                    key: accessToken
                    name: pulumi-api-secret
              envFrom: []
              image: pulumi/pulumi:latest-nonroot
              name: pulumi
              resources:
                requests:
                  cpu: 100m
                  memory: 64Mi
              securityContext:
                allowPrivilegeEscalation: false
                capabilities:
                  add:
                  - NET_BIND_SERVICE
                  drop:
                  - ALL
              volumeMounts:
              - mountPath: /share
                name: share
              workingDir: /share
            enableServiceLinks: false
            restartPolicy: Never
            securityContext:
              fsGroup: 1000
              runAsGroup: 1000
              runAsNonRoot: true
              runAsUser: 1000
              seccompProfile:
                type: RuntimeDefault
            serviceAccountName: pulumi
            terminationGracePeriodSeconds: 600
            volumes:
            - emptyDir: {}
              name: share
  status:
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: the Job nginx-1df3bd-1 is deploying commit 1111111111111111111111111111111111111111
      observedGeneration: 1
      reason: NotReadyInProgress
      status: "False"
      type: Ready
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: the Job nginx-1df3bd-1 is deploying commit 1111111111111111111111111111111111111111
      observedGeneration: 1
      reason: StackProcessing
      status: "True"
      type: Reconciling
    currentUpdate:
      commit: "1111111111111111111111111111111111111111"
      generation: 1
      name: nginx-1df3bd-1
    observedGeneration: 1
  health:
    state: Progressing
    message: the Job nginx-1df3bd-1 is deploying commit 1111111111111111111111111111111111111111
  events:
  - type: Normal
    reason: StackUpdateDetected
    message: "New commit detected: 1111111111111111111111111111111111111111"
  parentPatch:
    metadata:
      annotations:
        stack.wasmop.dev/record: "{\"count\":1,\"current\":{\"cancelled\":false,\"goal\":{\"commit\":\"1111111111111111111111111111111111111111\",\"generation\":1,\"operation\":\"up\",\"request\":\"\"},\"name\":\"nginx-1df3bd-1\",\"number\":1,\"project\":{\"name\":\"nginx\",\"runtime\":\"yaml\"},\"started\":\"2026-01-01T00:00:00Z\",\"target\":{\"backend\":\"\",\"project\":\"nginx\",\"stack\":\"example/nginx/dev\"},\"unlock\":false,\"v\":1},\"deployed\":\"nothing\",\"uid\":\"026a2719-0000-4000-8000-f6ec2bb4ca18\",\"v\":1}"
      labels:
        stack.wasmop.dev/slot: "1767229800"
  prune: false
