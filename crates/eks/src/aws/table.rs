//! The provider block.

use poolwright_model::Type::{Block, BlockSet, Blocks, Bool, Int, Text};
use poolwright_model::{Arg, Limit, Requirement, Table, Type};

/// The arguments of the provider block, which accepts those of hashicorp/aws.
#[rustfmt::skip]
pub const SETTINGS: Table = &[
    Arg::local("region", Text, "The region of node groups that name none."),
    Arg::local("access_key", Text, "The id of an access key."),
    Arg::local("secret_key", Text, "That key's secret.").sensitive(),
    Arg::local("token", Text, "The session token, if the key is temporary.").sensitive(),
    Arg::local("profile", Text, "A profile in the shared files. It comes before keys in the environment."),
    Arg::local("shared_config_files", Type::TEXTS, "Files to read in place of `~/.aws/config`."),
    Arg::local("shared_credentials_files", Type::TEXTS, "Files to read in place of `~/.aws/credentials`."),
    Arg::local("assume_role_with_web_identity", Block(WEB_IDENTITY), "Signs in with a token from another system."),
    Arg::local("assume_role", Blocks(ROLE), "Roles to assume after signing in, each with the one before it."),
    Arg::local("sts_region", Text, "The region in which roles are assumed, if it is not `region`."),
    Arg::local("allowed_account_ids", Type::TEXT_SET, "The only accounts that the provider may work in."),
    Arg::local("forbidden_account_ids", Type::TEXT_SET, "Accounts that the provider must not work in."),
    Arg::local("default_tags", Block(DEFAULT_TAGS), "Tags for every node group."),
    Arg::local("ignore_tags", Block(IGNORE_TAGS), "Tags that are left to others."),
    poolwright_pool::FORECAST,
    poolwright_pool::PROVIDER_ROTATION,
    Arg::local("endpoints", BlockSet(&ENDPOINTS), "Other addresses for AWS's services."),
    Arg::local("use_fips_endpoint", Bool, "Calls the services at their FIPS addresses."),
    Arg::local("use_dualstack_endpoint", Bool, "Calls the services at addresses that also have IPv6."),
    Arg::local("http_proxy", Text, "The proxy for HTTP, and for HTTPS if that has none."),
    Arg::local("https_proxy", Text, "The proxy for HTTPS. An empty text means none."),
    Arg::local("no_proxy", Text, "The hosts to reach directly, separated by commas."),
    Arg::local("custom_ca_bundle", Text, "A PEM file of roots to trust in place of the system's."),
    Arg::local("insecure", Bool, "Accepts any certificate from AWS's services."),
    Arg::local("user_agent", Type::TEXTS, "Products to add to the `User-Agent` header."),
    Arg::local("max_retries", Int, "The most tries that a call gets while the network or the service fails."),
    Arg::local("retry_mode", Text, "Only `standard` is followed. `adaptive` warns.")
        .must(one_of(&["standard", "adaptive"])),
    Arg::local("token_bucket_rate_limiter_capacity", Int, "Retries have no shared budget, so setting this warns."),
    Arg::local("tag_policy_compliance", Text, "Tag policies are not checked, so all but `disabled` warn.")
        .must(one_of(&["error", "warning", "disabled"])),
    Arg::local("ec2_metadata_service_endpoint", Text, "The address of the instance metadata service."),
    Arg::local("ec2_metadata_service_endpoint_mode", Text, "`IPv4` or `IPv6`: which of its usual addresses to use."),
    Arg::local("skip_metadata_api_check", Text, "True keeps the provider from asking that service."),
    Arg::local("skip_credentials_validation", Bool, "Does not try the credentials on STS before their first use."),
    Arg::local("skip_requesting_account_id", Bool, "With that, forbids asking STS for the account's id."),
    Arg::local("skip_region_validation", Bool, "Accepts a region whose name does not look like one of AWS's."),
    Arg::local("s3_use_path_style", Bool, NOT_SERVED),
    Arg::local("s3_us_east_1_regional_endpoint", Text, NOT_SERVED),
];

const fn one_of(values: &'static [&'static str]) -> Requirement {
    Requirement::new(Limit::OneOf(values)).timeless()
}

const ROLE_ARN: Arg = Arg::local("role_arn", Text, "The role.");
const SESSION_NAME: Arg = Arg::local("session_name", Text, "The session's name in the audit log.");
const DURATION: Arg = Arg::local("duration", Text, "How long a session lasts: 15m to 12h.");
const POLICY: Arg = Arg::local("policy", Text, "A policy in JSON that narrows the session's rights.");
const POLICY_ARNS: Arg = Arg::local("policy_arns", Type::TEXT_SET, "Managed policies that narrow them.");

#[rustfmt::skip]
const ROLE: Table = &[
    ROLE_ARN,
    SESSION_NAME,
    DURATION,
    POLICY,
    POLICY_ARNS,
    Arg::local("external_id", Text, "The id that the role's trust policy asks for."),
    Arg::local("source_identity", Text, "Who is behind the session, for the audit log."),
    Arg::local("tags", Type::TEXT_MAP, "The session's tags."),
    Arg::local("transitive_tag_keys", Type::TEXT_SET, "Which of them pass on to the roles that follow."),
];

#[rustfmt::skip]
const WEB_IDENTITY: Table = &[
    ROLE_ARN,
    SESSION_NAME,
    DURATION,
    POLICY,
    POLICY_ARNS,
    Arg::local("web_identity_token", Text, "The token.").sensitive(),
    Arg::local("web_identity_token_file", Text, "A file that holds the token. It is read again for each renewal."),
];

const DEFAULT_TAGS: Table = &[Arg::local("tags", Type::TEXT_MAP, "The tags. A group's own `tags` come first.")];

#[rustfmt::skip]
const IGNORE_TAGS: Table = &[
    Arg::local("keys", Type::TEXT_SET, "Whole keys."),
    Arg::local("key_prefixes", Type::TEXT_SET, "Beginnings of keys."),
];

const NOT_SERVED: &str = "Concerns only types that Poolwright does not serve.";

macro_rules! endpoints {
    ($($called:ident: $doc:literal),+; $($other:ident)+) => {
        [$(Arg::local(stringify!($called), Text, $doc),)+ $(Arg::local(stringify!($other), Text, NOT_SERVED)),+]
    };
}

// A static, so that the binary holds these rows once however often the table is named.
static ENDPOINTS: [Arg; 312] = endpoints! {
    eks: "The address of EKS.",
    ec2: "The address of EC2, which has launch templates and subnets.",
    sts: "The address of STS, where roles are assumed.",
    sso: "The address of IAM Identity Center's portal.";
    accessanalyzer account acm acmpca amg amp amplify apigateway apigatewayv2 appautoscaling appconfig appfabric appflow
    appintegrations appintegrationsservice applicationautoscaling applicationinsights applicationsignals appmesh
    appregistry apprunner appstream appsync arcregionswitch arczonalshift athena auditmanager autoscaling
    autoscalingplans backup batch bcmdataexports beanstalk bedrock bedrockagent bedrockagentcore billing budgets ce
    chatbot chime chimesdkmediapipelines chimesdkvoice cleanrooms cloud9 cloudcontrol cloudcontrolapi cloudformation
    cloudfront cloudfrontkeyvaluestore cloudhsm cloudhsmv2 cloudsearch cloudtrail cloudwatch cloudwatchevents
    cloudwatchevidently cloudwatchlog cloudwatchlogs cloudwatchobservabilityaccessmanager cloudwatchrum codeartifact
    codebuild codecatalyst codecommit codeconnections codedeploy codeguruprofiler codegurureviewer codepipeline
    codestarconnections codestarnotifications cognitoidentity cognitoidentityprovider cognitoidp comprehend
    computeoptimizer config configservice connect connectcases controltower costandusagereportservice costexplorer
    costoptimizationhub cur customerprofiles databasemigration databasemigrationservice databrew dataexchange
    datapipeline datasync datazone dax deploy detective devicefarm devopsagent devopsguru directconnect directoryservice
    dlm dms docdb docdbelastic drs ds dsql dynamodb ecr ecrpublic ecs efs elasticache elasticbeanstalk
    elasticloadbalancing elasticloadbalancingv2 elasticsearch elasticsearchservice elastictranscoder elb elbv2 emr
    emrcontainers emrserverless es eventbridge events evidently evs finspace firehose fis fms fsx gamelift glacier
    globalaccelerator glue gluedatabrew grafana greengrass groundstation guardduty healthlake iam identitystore
    imagebuilder inspector inspector2 inspectorv2 internetmonitor invoicing iot ivs ivschat kafka kafkaconnect kendra
    keyspaces kinesis kinesisanalytics kinesisanalyticsv2 kinesisvideo kms lakeformation lambda launchwizard lex
    lexmodelbuilding lexmodelbuildingservice lexmodels lexmodelsv2 lexv2models licensemanager lightsail location
    locationservice logs m2 macie2 managedgrafana mediaconnect mediaconvert medialive mediapackage mediapackagev2
    mediapackagevod mediastore memorydb mgn mpa mq msk mwaa mwaaserverless neptune neptunegraph networkfirewall
    networkflowmonitor networkmanager networkmonitor notifications notificationscontacts oam observabilityadmin odb
    opensearch opensearchingestion opensearchserverless opensearchservice organizations osis outposts
    paymentcryptography pcaconnectorad pcs pinpoint pinpointsmsvoicev2 pipes polly pricing prometheus prometheusservice
    qbusiness qldb quicksight ram rbin rds rdsdata rdsdataservice recyclebin redshift redshiftdata
    redshiftdataapiservice redshiftserverless rekognition resiliencehub resourceexplorer2 resourcegroups
    resourcegroupstagging resourcegroupstaggingapi rolesanywhere route53 route53domains route53profiles
    route53recoverycontrolconfig route53recoveryreadiness route53resolver rum s3 s3api s3control s3files s3outposts
    s3tables s3vectors sagemaker savingsplans scheduler schemas secretsmanager securityhub securitylake
    serverlessapplicationrepository serverlessapprepo serverlessrepo servicecatalog servicecatalogappregistry
    servicediscovery servicequotas ses sesv2 sfn shield signer sns sqs ssm ssmcontacts ssmincidents ssmquicksetup ssmsap
    ssoadmin stepfunctions storagegateway swf synthetics taxsettings timestreaminfluxdb timestreamquery timestreamwrite
    transcribe transcribeservice transfer uxc verifiedpermissions vpclattice waf wafregional wafv2 wellarchitected
    workmail workspaces workspacesweb xray
};
