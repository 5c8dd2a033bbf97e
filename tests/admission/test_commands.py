import json
import os
import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fable_loop.admission import reader_table
from fable_loop.admission.readers import reader_for, scrub
from fable_loop.admission.writers import known_change
from fable_loop.core.errors import Refusal
from tests.admission.asking import command, program

READERS = """
gh run view 812
gh run view 812 --json status,conclusion -R octo/web
gh run view 812 --repo=octo/web --json jobs --jq '.jobs[].conclusion'
gh run view --job 7 --exit-status
gh run list -b feature/x -L 1 --workflow 'CI build' --json status -q '.[0].status'
gh pr view 12 --json state
gh pr view https://github.com/octo/web/pull/12
gh pr checks --required
gh pr list --head fix --json number --jq '. | length'
gh issue view 4 --json state
gh release view v1.2.0
gh api repos/octo/web/actions/runs/812
gh api -X GET '/repos/{owner}/{repo}/commits/main/check-runs?per_page=100'
git rev-parse origin/main
kubectl get deployment web -o json
kubectl -n prod get deploy/web -ojson
kubectl get pods -l app=web,tier!=db --context arn:aws:eks:eu-west-1:1:cluster/prod
kubectl get job/migrate -o 'jsonpath={.status.succeeded}'
kubectl get pod web -o 'jsonpath={.status.conditions[?(@.type=="Ready")].status}'
kubectl get pods -A --no-headers
kubectl get pod delete
kubectl rollout status deployment/web --watch=false
helm history web -n prod -o json
docker inspect db
docker inspect -f '{{.State.Health.Status}}' db
docker container inspect --format '{{json .State}}' db
docker ps --filter name=db --format '{{.Status}}'
podman inspect db
aws batch describe-jobs --jobs 1a 2b --region eu-west-1
aws --profile prod cloudformation describe-stacks --stack-name web
aws cloudformation describe-stacks --stack-name web --query 'Stacks[0].StackStatus' --output text
aws ecs describe-services --cluster prod --services web
aws ecs describe-service-deployments --service-deployment-arns arn:aws:ecs:eu-west-1:1:service-deployment/p/w/x
aws ec2 describe-instances --instance-ids i-1 --query 'Reservations[0].Instances[0].State.Name'
aws s3api head-object --bucket b --key out/done.txt
gcloud builds describe 1a-2b --format=json
gcloud run services describe deploy --region europe-west1 --format json
az deployment group show -g prod -n create --query properties.provisioningState -o tsv
pg_isready
pg_isready -h localhost -p 5432 -U app
redis-cli -p 6380 ping
systemctl is-active nginx
systemctl --user is-active restart
squeue -j 41 -h -o %T
sacct -j 41 -n -X -o State
dig +short www.example.com TXT
"""

NEAR_MISSES_AND_OTHERS = """
gh run view 812 --web
gh run view 812 --log
gh run view 812 --json status --jq env
gh run view 812 --json status --jq '$ENV.GH_TOKEN'
gh run view 812 --json status --jq '.status | env'
gh run view 812 --json status --template '{{.}}'
gh run view 812 -R other.example/octo/web
gh pr view https://other.example/octo/web/pull/1
gh run download 812
gh pr --required checks merge
gh run watch 812
gh auth token
gh auth status --show-token
gh secret list
gh extension exec thing
gh api repos/octo/web/actions/variables
gh api repos/octo/web/commits/../actions/variables/status
gh api https://other.example/repos/octo/web/pulls/1
gh api repos/octo/web/pulls/1 --hostname other.example
gh api repos/octo/web/pulls/1 -H 'X-HTTP-Method-Override: DELETE'
gh api -X GET repos/octo/web/actions/runs -f branch=main
gh api graphql -f 'query={viewer{login}}'
git -c core.fsmonitor=./x status
git -c core.pager=./x rev-parse HEAD
git --exec-path=. rev-parse HEAD
git status
git ls-remote --upload-pack=./x origin
git ls-remote origin
git log --output=notes.txt
git credential fill
git stash list
kubectl get secret db -o json
kubectl get Secrets
kubectl get secret/db
kubectl get pods,secrets -o json
kubectl get pod/web secret/db -o json
kubectl get pods secret/db
kubectl get configmap app -o json
kubectl get --raw /api/v1/secrets
kubectl get pods --kubeconfig ./other
kubectl --kubeconfig=./other get pods
kubectl get pods --server https://other.example
kubectl get pods -shttps://other.example
kubectl get pods --as system:admin
kubectl get pods -v 9
kubectl get pods --profile cpu --profile-output notes.txt
kubectl get pods --cache-dir ./x
kubectl get pods -n --kubeconfig=./other
kubectl get pods -- --kubeconfig=./other
kubectl get -f https://other.example/x.yaml
kubectl get pod web -o yaml
kubectl get pod web -o json -o yaml
kubectl get pod web -o 'jsonpath={.spec.containers[0].env}'
kubectl get pod web -o 'jsonpath={.status.phase}{..env}'
kubectl get pod web -o go-template-file=notes.txt
kubectl get pod web -o custom-columns=E:.spec.containers[0].env
kubectl get pods --watch
kubectl describe pod web
kubectl logs web
kubectl exec web -- env
kubectl config view --raw
kubectl apply --dry-run=server -f x.yaml
kubectl some-plugin get pods
helm get values web
helm status web -o json
docker inspect -f '{{.Config.Env}}' db
docker inspect -f '{{json .Config}}' db
docker inspect -f '{{.State.Status}}{{index .Config.Env 0}}' db
docker -H tcp://other.example inspect db
docker --config . inspect db
docker ps --no-trunc
docker exec db env
docker run --rm app pytest
docker compose ps
docker compose config
aws batch describe-jobs --jobs 1 --endpoint-url https://other.example
aws batch describe-jobs --jobs 1 --endpoint https://other.example
aws batch describe-jobs --jobs file://notes.txt
aws batch describe-jobs --jobs 1 fileb://notes.txt
aws batch describe-jobs --cli-input-json x
aws batch describe-jobs --jobs 1 --debug
aws batch describe-jobs --jobs 1 --no-verify-ssl
aws batch describe-jobs --jobs 1 --query 'jobs[0].container.environment'
aws batch describe-jobs --jobs 1 --query '{status: jobs[0].container}'
aws batch describe-jobs --jobs 1 --output yaml
aws secretsmanager get-secret-value --secret-id db
aws ssm get-parameter --name db --with-decryption
aws sts get-session-token
aws ecr get-login-password
aws ecs describe-task-definition --task-definition web
aws s3api get-object --bucket b --key k out.txt
gcloud auth print-access-token
gcloud builds describe 1 --flags-file x.yaml
gcloud run services describe web --format 'value(spec)'
az deployment group show -g prod -n @notes.txt
az account get-access-token
pg_isready -d 'host=other.example passfile=x'
pg_isready -h 169.254.169.254
redis-cli -h other.example ping
redis-cli config get requirepass
systemctl show nginx
systemctl -H other.example is-active nginx
dig -f notes.txt
dig @other.example x.example
npm view left-pad version
curl -fsS http://localhost:8080/health
curl -G -d q=1 http://localhost:8080/search
curl -d '{"query":"{job{state}}"}' http://localhost:8080/graphql
env
printenv HOME
cat notes.txt
env gh run view 812
env GH_HOST=other.example gh run view 812
sudo docker inspect db
sh -c 'gh run view 812'
sh -c 'echo "git push; rm x"'
sh -c 'command -v rm'
sh -c 'echo "unclosed'
pytest -k rm tests/test_push.py
python -m pytest
npm test
make test
./check.sh
"""

CHANGES = """
git push
git -C ../other -c a=b push origin main
/usr/bin/git commit -m x
GIT.EXE push
git stash
gh run rerun 812
gh run cancel 812
gh -R octo/web pr merge 12
gh workflow run ci.yml
gh release create v1
gh api -f title=x repos/octo/web/issues
gh api repos/octo/web/actions/runs/812 -Ftitle=x
gh api repos/octo/web/actions/runs/812 --input x.json
gh api -X POST repos/octo/web/actions/runs/812/rerun
gh api repos/octo/web/actions/runs/812 -XDELETE
gh api --method=PATCH repos/octo/web/pulls/1
gh api graphql -f 'query=mutation{addStar(input:{}){id}}'
glab ci retry 4
kubectl apply -f x.yaml
kubectl -n prod delete pod web
kubectl --context get scale deploy/web --replicas 0
kubectl rollout undo deployment/web
kubectl rollout restart deployment/web
kubectl config use-context prod
helm upgrade web ./chart
docker restart db
docker compose -f x.yaml up -d
docker image prune
aws batch submit-job --job-name x
aws --region eu-west-1 ecs update-service --service web
aws s3 cp a s3://b/a
aws lambda invoke --function-name f out.json
gcloud run deploy web
gcloud builds submit
az group delete -n prod
terraform apply -auto-approve
npm publish
pip install x
systemctl restart nginx
redis-cli flushall
curl -d a=1 http://localhost/jobs
curl -sd a=1 http://localhost/jobs
curl --data-binary @x http://localhost/jobs
curl --json {} http://localhost/jobs
curl -X DELETE http://localhost/jobs/1
curl -sXPOST http://localhost/jobs
curl -T x http://localhost/x
curl http://localhost/job/web/build
wget --post-data a=1 http://localhost/jobs
rm -rf build
mv a b
sed -i s/a/b/ notes.txt
find . -name x -delete
find . -exec rm {} +
kill 1234
sbatch job.sh
env A=1 git push
env -u A -S 'git push'
sudo -u root rm x
sudo env timeout 5 nice -n 3 kubectl delete ns prod
xargs -n 1 rm
watch 'git push'
sh -c 'git push'
bash -lc 'make test && git push'
bash -euo pipefail -c 'true;A=1 rm x'
sh -c 'echo $(gh run rerun 1)'
sh -c 'if true; then rm x; fi'
sh -c 'sh -c "eval git push"'
cmd /c git push
"""


def lines(table):
    return table.strip().splitlines()


@pytest.mark.parametrize("line", lines(READERS))
def test_status_reader_runs_without_a_grant(desk, line):
    _, permit = desk.admit(command(line))
    assert permit.reader and not permit.granted


def test_near_miss_or_unknown_command_needs_a_grant(desk):
    decided = {line: desk.decide(command(line)) for line in lines(NEAR_MISSES_AND_OTHERS)}
    assert {line: decision for line, decision in decided.items() if decision != "needs a grant"} == {}


def test_command_that_changes_things_is_refused_even_when_vouched_for(desk):
    assert [line for line in lines(CHANGES) if desk.decide(command(line), vouched=True) != "refused"] == []


def test_no_reader_accepts_a_flag_that_it_does_not_list():
    for argv in map(shlex.split, lines(READERS)):
        for place in range(1, len(argv) + 1):
            for flag in ("--kubeconfig=x", "--endpoint-url=x", "--config=x", "-Z", "--", "-"):
                assert not reader_for([*argv[:place], flag, *argv[place:]]), (argv, place, flag)


def test_refusal_names_the_read_only_way(desk):
    with pytest.raises(Refusal, match=r'"gh run rerun" would change.*Run it once yourself.*wait_for_ci'):
        desk.admit(command("sh -c 'gh run rerun 812'"))


def test_near_miss_is_told_which_flags_a_reader_takes(desk):
    with pytest.raises(Refusal, match=r"`kubectl get` is a status reader only.*--namespace"):
        desk.admit(command("kubectl get pods --kubeconfig x"))


WORDS = sorted({word for table in (READERS, CHANGES) for line in lines(table) for word in shlex.split(line)})


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from(lines(CHANGES) + lines(READERS)), st.lists(st.sampled_from(WORDS) | st.text(max_size=8)))
def test_no_command_is_both_a_reader_and_a_change(line, more):
    argv = shlex.split(line) + more
    assert not (reader_for(argv) and known_change(argv))


def test_installed_program_is_pinned_by_its_absolute_path(desk, tmp_path):
    installed = program(tmp_path / "bin/gh")
    for word in ("gh", installed):
        assert desk.admit(command(f"{word} run view 1"))[1].resolved == str(installed)


@pytest.mark.parametrize("place", ["project", "relative", "empty", "shared", "link", "by path", "elsewhere by path"])
def test_look_alike_is_no_status_reader(desk, tmp_path, place):
    program(tmp_path / "bin/gh")
    own, other, word, entry = program(desk.project / "gh"), program(tmp_path / "other/gh"), "gh", None
    match place:
        case "project":
            entry = desk.project
        case "relative":
            entry = "../other"
        case "empty":
            entry = ""
        case "shared":
            (entry := other.parent).chmod(0o777)
        case "link":
            other.unlink()
            other.symlink_to(own)
            entry = other.parent
        case _:
            word = "./gh" if place == "by path" else other
    if entry is not None:
        desk.environ["PATH"] = f"{entry}{os.pathsep}{desk.environ['PATH']}"
    assert desk.decide(command(f"{word} run view 1")) == "needs a grant"
    assert not desk.admit(command(f"{word} run view 1"), vouched=True)[1].reader


def test_missing_reader_cannot_later_be_supplied_from_the_project(desk, tmp_path):
    desk.environ["PATH"] = f"{desk.project}{os.pathsep}{tmp_path / 'bin'}"
    assert desk.admit(command("gh run view 1"))[1].resolved == str(tmp_path / "bin/gh")


def test_programs_are_not_look_alikes_when_the_project_is_the_root(desk, tmp_path):
    program(tmp_path / "bin/gh")
    assert desk.decide(command("gh run view 1"), project=type(tmp_path)(tmp_path.anchor)) == "runs"


def test_kubectl_in_the_project_needs_a_grant_for_the_kubernetes_probe(desk):
    desk.environ["PATH"] = str(program(desk.project / "bin/kubectl").parent)
    assert desk.decide({"type": "kubernetes", "resource": "deploy/web"}) == "needs a grant"


PLANTED = "planted-value"
ENV = [{"name": "DB", "value": PLANTED}]
APPLIED = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(ENV)}


@pytest.mark.parametrize(
    ("line", "printed"),
    [
        ("docker inspect db", [{"Config": {"Env": [f"DB={PLANTED}"], "Cmd": [PLANTED]}, "Args": [PLANTED]}]),
        ("kubectl get pod web -o json", {"metadata": {"annotations": APPLIED}, "spec": {"containers": [{"env": ENV}]}}),
        ("aws batch describe-jobs --jobs 1", {"jobs": [{"container": {"environment": ENV}}]}),
        ("aws codebuild batch-get-builds --ids 1", {"builds": [{"environment": {"environmentVariables": ENV}}]}),
        ("aws cloudformation describe-stacks", {"Stacks": [{"Parameters": ENV, "Outputs": ENV}]}),
        ("gcloud builds describe 1 --format json", {"substitutions": {"_DB": PLANTED}, "steps": [{"env": ENV}]}),
    ],
)
def test_environment_is_removed_and_the_status_is_kept(line, printed):
    whole = json.dumps({"status": "running", "rest": printed}).encode()
    kept = scrub(shlex.split(line), whole)
    assert json.loads(kept)["status"] == "running"
    assert PLANTED.encode() not in kept
    assert PLANTED.encode() not in scrub(shlex.split(line), whole[:-1])


@pytest.mark.parametrize(
    "line", ["aws batch describe-jobs --jobs 1 --output text", "aws batch describe-jobs", "gcloud builds describe 1"]
)
def test_whole_objects_in_another_format_are_withheld(line):
    assert b"withheld" in scrub(shlex.split(line), f"ENVIRONMENT\tDB\t{PLANTED}\n".encode())


@pytest.mark.parametrize(
    "line",
    [
        "docker inspect -f {{.State.Status}} db",
        "kubectl get pods",
        "kubectl get pod web -o jsonpath={.status.phase}",
        "aws batch describe-jobs --jobs 1 --query jobs[0].status --output text",
        "gh run view 1",
    ],
)
def test_chosen_fields_and_tables_pass_unchanged(line):
    for printed in (b"running\n", b"1.10\n"):
        assert scrub(shlex.split(line), printed) == printed


def test_manual_lists_every_reader():
    rows = (Path(__file__).parents[2] / "references/admission.md").read_text().splitlines()
    for shape in reader_table.READERS:
        name, _, subcommand = shape.words.partition(" ")
        assert any(f"`{name}`" in row and f"`{subcommand or name}`" in row for row in rows), shape.words
