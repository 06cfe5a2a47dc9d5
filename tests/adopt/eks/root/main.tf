terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

variable "account" { type = string }
variable "team" { type = string }

# The environment names another region and no tags, so a group that lost its block would show a change.
provider "aws" {
  alias  = "prod"
  region = "eu-west-1"

  assume_role {
    role_arn = "arn:aws:iam::${var.account}:role/deploy"
  }

  default_tags {
    tags = { owner = "platform" }
  }
}

# The test packs ../module, which `init` then downloads.
module "eks" {
  source    = "ARCHIVE"
  providers = { aws = aws.prod }

  role_arn   = "arn:aws:iam::${var.account}:role/nodes"
  subnet_ids = ["subnet-0000000000000000a", "subnet-0000000000000000b"]
  groups     = { web = { team = var.team } }
}

output "groups" { value = module.eks.groups }
