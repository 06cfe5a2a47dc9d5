//! Subnets. Every well-formed id exists in every region, and its last digit decides its zone.

use serde_json::{Value, json};

use super::AWS_ACCOUNT;
use super::errors::{Error, Result};

pub(super) const VPC: &str = "vpc-05a4d000000000001";

/// The letter of a subnet's zone: a last digit from `a` to `f` itself, and otherwise a, b and c in turn from 0.
pub(super) fn zone_letter(id: &str) -> Option<char> {
    let digits = id.strip_prefix("subnet-").filter(|digits| digits.len() <= 17)?;
    let is_hex = digits.chars().all(|digit| matches!(digit, '0'..='9' | 'a'..='f'));
    let last = digits.chars().last().filter(|_| is_hex)?;
    Some(last.to_digit(10).map_or(last, |digit| ['a', 'b', 'c'][digit as usize % 3]))
}

/// Such as `use1-az2`.
pub(super) fn zone_id(region: &str, letter: char) -> String {
    let mut words = region.split('-');
    let area = words.next().unwrap_or_default();
    let rest: String = words.filter_map(|word| word.chars().next()).collect();
    format!("{area}{rest}-az{}", u32::from(letter) - u32::from('a') + 1)
}

pub(super) fn view(id: &str, region: &str) -> Result<Value> {
    let absent = || Error::new(400, "InvalidSubnetID.NotFound", format!("The subnet ID '{id}' does not exist"));
    let letter = zone_letter(id).ok_or_else(absent)?;
    Ok(json!({
        "subnetId": id, "subnetArn": format!("arn:aws:ec2:{region}:{AWS_ACCOUNT}:subnet/{id}"),
        "state": "available", "ownerId": AWS_ACCOUNT, "vpcId": VPC,
        "availabilityZone": format!("{region}{letter}"), "availabilityZoneId": zone_id(region, letter),
        "cidrBlock": format!("10.{}.0.0/16", crate::fingerprint(id) % 256), "availableIpAddressCount": 65531,
        "defaultForAz": false, "mapPublicIpOnLaunch": false,
    }))
}
