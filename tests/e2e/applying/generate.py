"""Random manifests of common kinds, and random changes to them."""

import copy
from collections.abc import Callable
from random import Random

from testbed import Json, manifest

type Maker = Callable[[Random], Json]


def some(random: Random, names: str) -> list[str]:
    """Few names, so that commits and edits meet."""
    return random.sample(list(names), random.randint(0, len(names) - 1))


def optional(random: Random, **fields: object) -> Json:
    return {name: value for name, value in fields.items() if value and random.random() < 0.6}


def entries(random: Random) -> Json:
    return {name: random.choice("12") for name in some(random, "abcd")}


def container(random: Random, name: str, volumes: list[str]) -> Json:
    def variable(name: str) -> Json:
        source = {"valueFrom": {"configMapKeyRef": {"name": "settings", "key": name}}}
        return {"name": name} | random.choice([{"value": "1"}, {"value": "2"}, source])

    ports = [{"name": each, "containerPort": 8000 + ord(each)} for each in some(random, "abc")]
    probe = random.choice([{"tcpSocket": {"port": 80}}, {"exec": {"command": ["true"]}}])
    return {"name": name, "image": f"web:{random.randint(1, 2)}"} | optional(
        random,
        args=some(random, "abc"),
        env=[variable(each) for each in some(random, "ABCD")],
        ports=ports,
        resources={
            "limits": {"cpu": random.choice(["1000m", "2"])} | optional(random, memory="1Gi")
        },
        readinessProbe=probe | optional(random, periodSeconds=5),
        volumeMounts=[{"name": each, "mountPath": f"/{each}"} for each in volumes],
    )


def pod(random: Random, name: str) -> Json:
    sources = [{"emptyDir": {}}, {"configMap": {"name": "settings"}}]
    volumes = some(random, "uvw")
    names = ["main", *some(random, "xy")]
    spec = {"containers": [container(random, each, volumes) for each in names]}
    spec |= (
        {"volumes": [{"name": each} | random.choice(sources) for each in volumes]}
        if volumes
        else {}
    )
    spec |= optional(
        random,
        nodeSelector=entries(random),
        tolerations=[{"key": each, "operator": "Exists"} for each in some(random, "abc")],
        imagePullSecrets=[{"name": each} for each in some(random, "abc")],
    )
    metadata = {"labels": {"app": name}} | optional(random, annotations=entries(random))
    return {"metadata": metadata, "spec": spec}


def workload(random: Random, kind: str, **spec: object) -> Json:
    name = kind.lower()
    fixed = {
        "replicas": 0,
        "selector": {"matchLabels": {"app": name}},
        "template": pod(random, name),
    }
    return manifest("apps/v1", kind, name, spec=fixed | optional(random, minReadySeconds=5, **spec))


def deployment(random: Random) -> Json:
    tuned = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": random.randint(1, 2)}}
    strategies = [{"type": "Recreate"}, {"type": "RollingUpdate"}, tuned]
    return workload(random, "Deployment", strategy=random.choice(strategies))


def stateful_set(random: Random) -> Json:
    strategy = {"type": random.choice(["OnDelete", "RollingUpdate"])}
    return workload(random, "StatefulSet", updateStrategy=strategy)


def cron_job(random: Random) -> Json:
    template = pod(random, "cron")
    template["spec"]["restartPolicy"] = "Never"
    spec = {"schedule": f"0 {random.randint(1, 2)} * * *", "suspend": True}
    spec |= {"jobTemplate": {"spec": {"template": template}}}
    return manifest("batch/v1", "CronJob", "cron", spec=spec)


def service(random: Random) -> Json:
    def port(name: str) -> Json:
        number = ord(name) + random.choice([0, 0, 0, 1000])
        return {"name": name, "port": number} | optional(random, targetPort=random.randint(1, 2))

    ports = [port(each) for each in ["z", *some(random, "abc")]]
    spec = {"ports": ports} | optional(random, selector=entries(random), sessionAffinity="ClientIP")
    return manifest("v1", "Service", "service", spec=spec)


def config_map(random: Random) -> Json:
    return manifest("v1", "ConfigMap", "settings", data={"z": "1"} | entries(random))


def secret(random: Random) -> Json:
    data = {name: value * 4 for name, value in ({"z": "1"} | entries(random)).items()}
    return manifest("v1", "Secret", "keys", data=data)


def service_account(random: Random) -> Json:
    lists = {
        field: [{"name": each} for each in some(random, "abc")]
        for field in ("secrets", "imagePullSecrets")
    }
    return manifest("v1", "ServiceAccount", "robot") | optional(random, **lists)


def role(random: Random) -> Json:
    rules = [
        {"apiGroups": [""], "resources": [each], "verbs": ["get"]}
        for each in ["z", *some(random, "abc")]
    ]
    return manifest("rbac.authorization.k8s.io/v1", "Role", "role", rules=rules)


def budget(random: Random) -> Json:
    spec = {
        "maxUnavailable": random.randint(1, 2),
        "selector": {"matchLabels": {"z": "1"} | entries(random)},
    }
    return manifest("policy/v1", "PodDisruptionBudget", "budget", spec=spec)


ITEM = {"name": {"type": "string"}, "size": {"type": "integer", "default": 1}}
WIDGET = {
    "type": "object",
    "properties": {
        "note": {"type": "string"},
        "settings": {"type": "object", "additionalProperties": {"type": "string"}},
        "plain": {"type": "array", "items": {"type": "object", "properties": ITEM}},
        "keyed": {
            "type": "array",
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["name"],
            "items": {"type": "object", "required": ["name"], "properties": ITEM},
        },
    },
}


def widget(random: Random, group: str) -> Json:
    def items() -> list[Json]:
        return [{"name": each} | optional(random, size=2) for each in some(random, "abc")]

    spec = {"settings": {"z": "1"} | entries(random)} | optional(
        random, plain=items(), keyed=items()
    )
    spec |= random.choice([{}, {"note": "1"}, {"note": None}])
    return manifest(f"{group}/v1", "Widget", "widget", spec=spec)


def makers(group: str) -> list[Maker]:
    """Each makes a new version of one object."""

    def labelled(make: Maker) -> Maker:
        def made(random: Random) -> Json:
            subject = make(random)
            subject["metadata"] |= {"labels": {"z": "1"} | entries(random)}
            subject["metadata"] |= optional(random, annotations=entries(random))
            return subject

        return made

    built_in = [
        deployment,
        stateful_set,
        cron_job,
        service,
        config_map,
        secret,
        service_account,
        role,
        budget,
    ]
    return [labelled(make) for make in [*built_in, lambda random: widget(random, group)]]


def blend(random: Random, old, new, removes: float = 0.3):
    """Some of the old and some of the new, as in a commit or an edit. It may be invalid."""
    if isinstance(old, dict) and isinstance(new, dict):
        kept = {key: value for key, value in old.items() if key in new or random.random() > removes}
        for key, value in new.items():
            if key in old:
                kept[key] = blend(random, old[key], value, removes)
            elif random.random() < 0.5:
                kept[key] = copy.deepcopy(value)
        return kept
    if is_named(old) and is_named(new):
        by_name = [{each["name"]: each for each in items} for items in (old, new)]
        return list(blend(random, *by_name, removes).values())
    return copy.deepcopy(new if random.random() < 0.4 else old)


def is_named(items) -> bool:
    return isinstance(items, list) and all(
        isinstance(each, dict) and "name" in each for each in items
    )
