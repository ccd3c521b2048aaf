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
                _config=() _secrets=() _targets=() _options=() _submodules=() _environments=() _program=''
                for _word; do
                  case ${_word%%=*} in
                    config) _config+=("--plaintext=${_word#*=}") ;;
                    secret) _secrets+=("${_word#*=}") ;;
                    target) _targets+=("--target=${_word#*=}") ;;
                    option) _options+=("${_word#*=}") ;;
                    submodule) _submodules+=("${_word#*=}") ;;
                    environment) _environments+=("${_word#*=}") ;;
                    program) _program+=${_word#*=} ;;
                    *) _in[${_word%%=*}]=${_word#*=} ;;
                  esac
                done
                _step=start _child='' _follower='' _project=''
                _stack=--stack=${_in[stack]-} _share=$PWD
                _work=$$(mktemp -d "$PWD/run.XXXXXX")
                : >"$_work/printed"
                [[ -w ${HOME-} ]] || export HOME=$_work
                [[ -w ${TMPDIR:-/tmp} ]] || export TMPDIR=$_work
                # By itself Pulumi takes the home of the account, which an image may not have.
                export PULUMI_HOME=${PULUMI_HOME:-$HOME/.pulumi}
                for _word in "${!WASMOP_SECRET_@}"; do export -n "$_word"; done

                say() { printf '\n[wasmop/1] %s\n' "$*"; }
                step() { _step=$1; say step "$1"; }
                fail() { printf '%s\n' "$*"; exit 1; }

                need() {
                  local _name
                  for _name; do
                    type -P "$_name" >/dev/null || fail "the image has no $_name; name one that has it in spec.workspaceTemplate"
                  done
                }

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
                  [[ -z $_project ]] || say project "$$(base64 -w 0 <<<"$_project")"
                  ((_status == 0)) || say failed "$_step"
                }
                trap stop TERM INT
                trap finish EXIT

                # What init containers wrote to $PULUMI_ENV: lines of NAME=VALUE, where a value may be in quotes.
                read_variables() {
                  local _rest _name _value
                  local _skipped=$'^[ \t]*(#[^\n]*)?\n'
                  local _setting=$'^[ \t]*(export +)?([A-Za-z][A-Za-z0-9_]*) *= *'
                  _setting+=$'("((\\\\.|[^"\\])*)"[^\n]*|\'([^\']*)\'[^\n]*|([^"\' \n][^\n]*))?\n'
                  _rest=$$(tr -d '\r' <"$PULUMI_ENV")$'\n'
                  while [[ $_rest ]]; do
                    if [[ $_rest =~ $_setting ]]; then
                      _name=${BASH_REMATCH[2]} _value=${BASH_REMATCH[7]%% #*}
                      _value=${_value%"${_value##*[![:space:]]}"}${BASH_REMATCH[6]}
                      [[ -z ${BASH_REMATCH[4]} ]] || printf -v _value %b "${BASH_REMATCH[4]//'\"'/'"'}"
                      # The plugin could not tell what was deployed, or whether its state lasts.
                      [[ $_name != PULUMI_BACKEND_URL ]] || fail "PULUMI_ENV sets $_name; use spec.backend or spec.envRefs for that"
                      export "$_name=$_value"
                    elif ! [[ $_rest =~ $_skipped ]]; then
                      fail "PULUMI_ENV has a line that is not NAME=VALUE; correct the init container that writes it"
                    fi
                    _rest=${_rest:${#BASH_REMATCH[0]}}
                  done
                }

                check_version() {
                  local _version _least=3.113.0 _user='a Stack'
                  # Before this, a fresh checkout forgets the provider.
                  [[ -z ${_in[secrets-provider]-} ]] || _least=3.134.0 _user=spec.secretsProvider
                  [[ ${_options[*]} != *--run-program* ]] || _least=3.160.0 _user=spec.runProgram
                  [[ -z ${_in[config-json]-} ]] || _least=3.202.0 _user='structured configuration'
                  _version=$$(pulumi version 2>/dev/null)
                  # A build from source may have no version.
                  [[ $_version =~ [0-9]+\.[0-9]+\.[0-9]+ ]] || return 0
                  if ! printf '%s\n' "$_least" "${BASH_REMATCH[0]}" | sort --version-sort --check=quiet; then
                    step version
                    fail "the image has Pulumi ${BASH_REMATCH[0]}, and $_user needs $_least; name a later one in spec.workspaceTemplate"
                  fi
                }

                remote() {
                  run env GIT_TERMINAL_PROMPT=0 GIT_ALLOW_PROTOCOL=https:http:ssh:git GIT_SSH="$_work/git/ssh" \
                    GIT_SSH_VARIANT=ssh SSH_ASKPASS="$_askpass" SSH_ASKPASS_REQUIRE=force git "${_login[@]}" "$@"
                }

                base64url() { base64 -w 0 | tr '+/' '-_' | tr -d =; }

                # The host keeps its own token to itself.
                log_in_as_app() {
                  local _claims _token _now
                  need openssl curl
                  _now=$$(date +%s)
                  printf -v _claims '{"iat":%d,"exp":%d,"iss":"%s"}' $$((_now - 60)) $$((_now + 480)) "${WASMOP_GIT_APP//[[:space:]]/}"
                  _token=$$(printf '{"alg":"RS256","typ":"JWT"}' | base64url).$$(printf %s "$_claims" | base64url)
                  (umask 077 && printf '%s\n' "$WASMOP_GIT_APP_KEY" >"$_work/git/app")
                  _token+=.$$(printf %s "$_token" | openssl dgst -sha256 -sign "$_work/git/app" | base64url)
                  _token=$$(curl --disable --silent --show-error --fail --max-time 60 --header @- --data '' \
                    --url "${_in[github-api]}/app/installations/${WASMOP_GIT_INSTALLATION//[[:space:]]/}/access_tokens" \
                    <<<"Authorization: Bearer $_token") || fail "GitHub gave the app no token; check spec.gitAuth.githubApp"
                  [[ $_token =~ \"token\":\ *\"([^\"]+) ]] || fail "GitHub's answer holds no token"
                  export WASMOP_GIT_PASSWORD=${BASH_REMATCH[1]}
                }

                checkout() {
                  local _login=() _askpass=$_work/git/password _path
                  need git
                  [[ ${_in[repository]} =~ ^(https?|git):// ]] || need ssh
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

                  [[ -z ${_in[github-api]-} ]] || log_in_as_app
                  git -c init.defaultBranch=main init --quiet
                  git remote add -- origin "${_in[repository]}"
                  # Only this origin gets the password, wherever it redirects to and wherever a submodule is.
                  if [[ ${WASMOP_GIT_PASSWORD-} && ${_in[repository]} =~ ^https?://[^/]+ ]]; then
                    _askpass=false
                    _login=(-c "credential.${BASH_REMATCH[0]}.helper="'!f() {
                      printf "%s\n" "username=${WASMOP_GIT_USERNAME:-x-access-token}" "password=$WASMOP_GIT_PASSWORD" | grep .; }; f')
                  fi
                  # Some servers send no commit that is not the tip of a ref.
                  remote fetch --quiet ${_in[shallow]:+--depth=1} -- origin "${_in[commit]}" ||
                    remote fetch --quiet -- origin '+refs/*:refs/fetched/*'
                  git checkout --quiet --detach "${_in[commit]}" --
                  for _path in "${_submodules[@]/#/./}"; do
                    # For a plain folder, git would clone every submodule below it.
                    [[ $$(git -C "${_path%/*}" ls-tree HEAD -- "./${_path##*/}") == 160000* ]] || continue
                    remote -C "${_path%/*}" submodule --quiet update --init --checkout -- ":(literal)${_path##*/}"
                  done
                  rm -r "$_work/git"
                }

                download() {
                  local _digest _status=0 _limit=FLUX_MAX_UNTAR_SIZE_BYTES
                  local _largest=${!_limit:-104857600}
                  local _too_large="it is over $_largest bytes; leave files out with .sourceignore, or raise $_limit in spec.envRefs"
                  need curl tar gzip
                  [[ $_largest =~ ^(-1|[1-9][0-9]{0,17})$ ]] || fail "$_limit must be a number of bytes, or -1 for no limit"
                  ((_largest > 0)) || _largest=$$((1 << 60))
                  run curl --disable --silent --show-error --fail --location --globoff --proto =http,https --connect-timeout 20 \
                    --speed-limit 1 --speed-time 60 --retry 2 --max-filesize "$_largest" --output "$_work/artifact" \
                    --url "${_in[artifact]}" || _status=$?
                  ((_status != 63)) || fail "$_too_large"
                  ((_status == 0)) || fail "check that the Pod may reach Flux's source-controller; Flux's own NetworkPolicies forbid that"
                  _digest=${_in[digest]%%:*}:$$("${_in[digest]%%:*}sum" <"$_work/artifact")
                  [[ ${_digest%% *} == "${_in[digest]}" ]] || fail "its digest is ${_digest%% *}, but Flux gave ${_in[digest]}"
                  (($$(gzip -dc <"$_work/artifact" | head -c $$((_largest + 1)) | wc -c) <= _largest)) || fail "$_too_large"
                  # GNU tar writes nothing outside this folder.
                  tar --extract --gzip --no-same-owner --file="$_work/artifact"
                  rm "$_work/artifact"
                }

                # Ends in the folder of Pulumi.yaml.
                fetch() {
                  mkdir "$_work/project"
                  cd "$_work/project"
                  if [[ ${_in[repository]-} ]]; then
                    step checkout
                    checkout
                  elif [[ ${_in[artifact]-} ]]; then
                    step download
                    download
                  else
                    printf '%s\n' "${_in[project]-$_program}" >Pulumi.yaml
                  fi
                  enter "./${_in[folder]-}"
                }

                enter() { cd -P "$1" 2>/dev/null || { step project; fail "the folder $1 does not exist; correct the Stack's source"; }; }

                # For a source that the plugin has not seen. It is told what a destroy without the source needs.
                read_project() {
                  local _file _backend='' _is="[\"']? *:[[:space:]]*[\"']?"
                  local _name="(^|[{,[:space:]])[\"']?name$_is" _url="backend${_is}[^}]*url$_is([^\"'}[:space:]]*)"
                  for _file in Pulumi.{yaml,yml,json} ''; do [[ ! -f $_file ]] || break; done
                  [[ $_file ]] || fail "the source's folder has no Pulumi.yaml; correct the Stack's source"
                  _project=$$(sed -nE $'1s/^\xef\xbb\xbf//; /^[[:space:]]*#/d; /^[^[:space:]]/h; G; /\\n(["\']?(name|runtime|backend)["\']? *:|[{}])/P' "$_file")
                  ! [[ $_project =~ $_url ]] || _backend=${BASH_REMATCH[1]}
                  if [[ ${_in[operation]} == up && -z ${PULUMI_BACKEND_URL-} && $_backend == file://* ]]; then
                    fail "Pulumi.yaml has a file:// backend, which may go with the Pod; set spec.backend to a folder on a claim"
                  fi
                  if [[ ${_in[deployed-project]-} ]] && ! [[ $_project =~ $_name"${_in[deployed-project]}"([^A-Za-z0-9._-]|$) &&
                    (${PULUMI_BACKEND_URL-} || $_backend == "${_in[deployed-backend]}") ]]; then
                    fail "Pulumi.yaml now names another project or backend than was deployed; change it back, or unset spec.runProgram"
                  fi
                }

                configure() {
                  local _index _variable
                  # It would print every value of the environments.
                  ((${#_environments[@]} == 0)) || pulumi config env add --non-interactive --yes "$_stack" -- "${_environments[@]}" >/dev/null
                  ((${#_config[@]} == 0)) || pulumi config set-all --non-interactive "$_stack" "${_config[@]}"
                  [[ -z ${_in[config-json]-} ]] || pulumi config set-all --non-interactive "$_stack" "--json=${_in[config-json]}"
                  for _index in "${!_secrets[@]}"; do
                    _variable=WASMOP_SECRET_$_index
                    # Pulumi takes one newline off.
                    printf '%s\n' "${!_variable}" | pulumi config set --non-interactive "$_stack" --secret -- "${_secrets[_index]}"
                  done
                }

                if [[ ${_in[operation]} == fetch ]]; then
                  [[ ${_in[local]-} ]] || { fetch; ln -sfT "$_work/project" "$_share/source"; }
                  ln -sfT "${_in[local]-$PWD}" "$_share/workspace"
                  exit
                fi

                [[ ! -f ${PULUMI_ENV-} ]] || read_variables
                need pulumi
                check_version
                if [[ ${_in[local]-} ]]; then enter "${_in[local]}"; else fetch; fi
                unset "${!WASMOP_GIT_@}"
                if [[ ${_in[report-project]-} ]]; then
                  step project
                  read_project
                fi
                if [[ -z ${_in[project]-} ]]; then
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

                _common=(--non-interactive --suppress-outputs --color=never "$_stack" "${_targets[@]}")
                _consent=(--yes --skip-preview)
                [[ ${_in[operation]} != preview ]] || _consent=()
                if [[ ${_in[expect-no-changes]-} ]]; then
                  step refresh
                  # Without consent, nothing is written to the state.
                  run pulumi refresh "${_common[@]}" "${_consent[@]:---preview-only}" --expect-no-changes
                fi
                step "${_in[operation]}"
                run pulumi "${_in[operation]}" "${_common[@]}" "${_consent[@]}" "${_options[@]}"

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
              image: pulumi/pulumi:3.245.0-nonroot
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
        stack.wasmop.dev/record: "{\"count\":1,\"current\":{\"cancelled\":false,\"goal\":{\"commit\":\"1111111111111111111111111111111111111111\",\"generation\":1,\"operation\":\"up\",\"request\":\"\"},\"name\":\"nginx-1df3bd-1\",\"number\":1,\"project\":{\"name\":\"nginx\",\"runtime\":\"yaml\"},\"started\":\"2026-01-01T00:00:00Z\",\"target\":{\"backend\":\"\",\"project\":\"nginx\",\"stack\":\"example/nginx/dev\"},\"unlock\":false,\"v\":1},\"deployed\":\"nothing\",\"submodules\":{},\"uid\":\"026a2719-0000-4000-8000-f6ec2bb4ca18\",\"v\":1}"
      labels:
        stack.wasmop.dev/slot: "1767229800"
  prune: false
