//! EC2 and IAM, in their own protocol.

use super::*;
use crate::{Effect, Fault};

impl Fixture {
    async fn ec2(&self, form: &str) -> Reply {
        let form = format!("Version=2016-11-15&Action={form}");
        self.send(self.signed(&Signer::new("ec2"), Method::POST, "/", form.into())).await
    }

    async fn iam(&self, region: &'static str, form: &str) -> Reply {
        let (signer, form) = (Signer { region, ..Signer::new("iam") }, format!("Version=2010-05-08&Action={form}"));
        self.send(self.signed(&signer, Method::POST, "/", form.into())).await
    }
}

#[tokio::test]
async fn a_template_has_versions_and_a_default() {
    let fixture = Fixture::new().await;
    let data = "LaunchTemplateData.KeyName=%3Ca%26b%3E&LaunchTemplateData.SecurityGroupId.1=sg-1";
    let created = fixture.ec2(&format!("CreateLaunchTemplate&LaunchTemplateName=web&{data}")).await;
    let id = format!("LaunchTemplateId={}", element(&created, "launchTemplateId"));
    fixture.ec2(&format!("CreateLaunchTemplateVersion&{id}&SourceVersion=1&LaunchTemplateData.ImageId=ami-01")).await;
    let numbers = async || {
        let found = fixture.ec2("DescribeLaunchTemplates&LaunchTemplateName.1=web").await;
        ["defaultVersionNumber", "latestVersionNumber"].map(|name| element(&found, name).to_owned())
    };
    assert_eq!(numbers().await, ["1", "2"]);
    let latest = fixture.ec2(&format!("DescribeLaunchTemplateVersions&{id}&LaunchTemplateVersion.1=%24Latest")).await;
    assert_eq!(
        element(&latest, "launchTemplateData"),
        "<imageId>ami-01</imageId><keyName>&lt;a&amp;b&gt;</keyName>\
         <securityGroupIdSet><item>sg-1</item></securityGroupIdSet>"
    );
    fixture.ec2(&format!("ModifyLaunchTemplate&{id}&SetDefaultVersion=2")).await;
    assert_eq!(numbers().await, ["2", "2"]);

    for (form, code) in [
        ("CreateLaunchTemplate&LaunchTemplateName=web", "InvalidLaunchTemplateName.AlreadyExistsException"),
        ("DescribeLaunchTemplates&LaunchTemplateName.1=none", "InvalidLaunchTemplateName.NotFoundException"),
        ("DescribeLaunchTemplates&LaunchTemplateId.1=lt-01", "InvalidLaunchTemplateId.NotFound"),
        ("DescribeLaunchTemplates&LaunchTemplateName=web", "UnknownParameter"),
        ("ModifyLaunchTemplate&LaunchTemplateName=web&SetDefaultVersion=0", "InvalidLaunchTemplateId.VersionNotFound"),
        ("RunInstances", "InvalidAction"),
    ] {
        let reply = fixture.ec2(form).await;
        assert_eq!((reply.status, element(&reply, "Code")), (400, code));
    }
}

#[tokio::test]
async fn a_subnets_zone_follows_from_its_id_and_a_fault_can_name_the_action() {
    let fixture = Fixture::new().await;
    for (id, zone) in [("0e", "us-east-1e"), ("00000000000000004", "us-east-1b"), ("abcdef09", "us-east-1a")] {
        assert_eq!(
            element(&fixture.ec2(&format!("DescribeSubnets&SubnetId.1=subnet-{id}")).await, "availabilityZone"),
            zone
        );
    }
    assert_eq!(element(&fixture.ec2("DescribeSubnets&SubnetId.1=subnet-").await, "Code"), "InvalidSubnetID.NotFound");

    fixture.sandbox.inject(Fault::new(Effect::Status { status: 403, retry_after: None }).on("POST", "DescribeSubnets"));
    assert!(fixture.ec2("DescribeLaunchTemplates").await.is_success());
    assert_eq!(element(&fixture.ec2("DescribeSubnets&SubnetId.1=subnet-0a").await, "Code"), "UnauthorizedOperation");
    let logged = fixture.sandbox.requests().pop().unwrap();
    assert_eq!((&*logged.path, logged.write), ("/ec2/DescribeSubnets", false));
    assert_eq!(logged.body["SubnetId"], json!(["subnet-0a"]));
}

#[tokio::test]
async fn a_role_is_global_and_outlasts_its_policies() {
    let fixture = Fixture::new().await;
    let trust = json!({"Statement": [{"Effect": "Allow", "Principal": {"Service": ["ec2.amazonaws.com"]}}]});
    let create = format!("CreateRole&RoleName=node&AssumeRolePolicyDocument={trust}");
    assert_eq!(element(&fixture.iam("eu-west-1", &create).await, "Code"), "SignatureDoesNotMatch");
    assert_eq!(element(&fixture.iam(AWS_REGION, &create).await, "Arn"), ROLE);
    assert!(fixture.create(json!({})).await.is_success());
    for (action, status) in [
        ("AttachRolePolicy", 200),
        ("DeleteRole", 409),
        ("DetachRolePolicy", 200),
        ("DeleteRole", 200),
        ("GetRole", 404),
    ] {
        let form = format!("{action}&RoleName=node&PolicyArn=arn:aws:iam::aws:policy/Any");
        assert_eq!(fixture.iam(AWS_REGION, &form).await.status, status, "{action}");
    }
}
